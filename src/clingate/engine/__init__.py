"""From scenarios to a scorecard: planning, running, scoring and assembly."""
