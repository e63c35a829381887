//! ucx_perftest: measures rucx's latency, bandwidth and message rate.
