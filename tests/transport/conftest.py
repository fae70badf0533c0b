from support.simulation_fixtures import case_options, small_detector

__all__ = ["case_options", "small_detector"]
