"""Language models behind one interface. Importing this package imports no heavy library."""
