pub(crate) mod description;

pub(crate) mod public {}
pub(crate) mod hidden {}
