"""Risk prediction that is trained at one site and tested at others."""
