"""The risk that a patient in a de-identified real table is recognised by their quasi-identifiers."""
