from hypothesis import HealthCheck, settings

# Seeded, and without deadlines because a first call compiles.
settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
