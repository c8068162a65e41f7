"""What a user holds: trained seeds, a finished study, and opening one from its folder."""
