//! Passes what the build script has found on to other crates' tests.

/// Declares tests that need [`in_private_network`](crate::in_private_network). Where that fails, they are ignored.
#[cfg(no_private_network)]
#[macro_export]
macro_rules! network_tests {
    ($($test:item)*) => { $(#[ignore = "this user cannot make a network namespace"] $test)* };
}

/// Declares tests that need [`in_private_network`](crate::in_private_network). Where that fails, they are ignored.
#[cfg(not(no_private_network))]
#[macro_export]
macro_rules! network_tests {
    ($($test:item)*) => { $($test)* };
}
