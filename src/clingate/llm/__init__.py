"""Language models: their back ends, stored replies and judges."""
