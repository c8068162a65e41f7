"""The general formats of tables, arrays and images, and the objects that hold them."""
