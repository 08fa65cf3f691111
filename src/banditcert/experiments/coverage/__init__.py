"""How often certificates are wrong, or are withheld, on logs whose true values are known."""
