pub(crate) mod public {}
