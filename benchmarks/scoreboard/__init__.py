"""The default with no options, beside its peers, on real data with known answers."""
