"""Full-size networks: builds, compiles, runs and checks them. scripts/large-models is the way in."""
