#![allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Skeleton {
    Stream,
    StagedTransform,
    InnerReduce,
    OuterReduce,
    StagedReduce,
    Row,
}
#[derive(Debug)]
pub struct Explanation;
impl Explanation {
    pub fn skeleton(&self) -> Skeleton {
        Skeleton::Stream
    }
    pub fn lanes(&self) -> usize {
        1
    }
    pub fn index_bits(&self) -> u32 {
        32
    }
    pub fn ptx(&self) -> String {
        String::new()
    }
}
impl std::fmt::Display for Explanation {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Ok(())
    }
}
