"""LaunchGate, which suspends other threads' launches during a frame."""

from concurrent.futures import ThreadPoolExecutor, wait

from rayloupe.engine.backends.launch_gate import LaunchGate

TIMEOUT_SECONDS = 60


def test_closed_gate_blocks_only_other_threads_until_it_opens():
    gate = LaunchGate()
    with ThreadPoolExecutor(1) as pool:
        with gate.close(2 * TIMEOUT_SECONDS):
            gate.wait()
            launch = pool.submit(gate.wait)
            assert wait([launch], 0.02).not_done
        assert wait([launch], TIMEOUT_SECONDS).done


def test_other_threads_continue_during_a_long_frame():
    gate = LaunchGate()
    with ThreadPoolExecutor(1) as pool, gate.close(0.001):
        assert wait([pool.submit(gate.wait)], TIMEOUT_SECONDS).done
