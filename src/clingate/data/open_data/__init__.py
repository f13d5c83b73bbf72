"""Open data sets: their licences, addresses and checksums, and how to fetch and verify them."""
