"""Training several seeds as one batched network."""
