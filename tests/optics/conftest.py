from support.simulation_fixtures import simulate, small_detector

__all__ = ["simulate", "small_detector"]
