"""The factors of a matrix of counts, of several views, or of a table that is wider than long."""
