"""Perturbations of text that leave its clinical meaning alone."""
