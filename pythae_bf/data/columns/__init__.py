"""What each column is: its type, its role, and the checks that warn about its values."""
