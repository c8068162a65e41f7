"""Plumbing that every part uses: messages, options, atomic files and random state."""
