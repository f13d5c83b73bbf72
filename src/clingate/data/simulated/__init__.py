"""A seeded ICU population, written in the native layouts of MIMIC-IV, eICU and HiRID."""
