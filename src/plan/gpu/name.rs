//! The names by which a skeleton's slots ask for what its plan has set.

macro_rules! names {
    ($(#[$doc:meta])* $type:ident: $($name:ident)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $type {
            $($name),*
        }

        impl $type {
            pub fn parse(word: &str) -> Option<Self> {
                match word {
                    $(stringify!($name) => Some($type::$name),)*
                    _ => None,
                }
            }
        }
    };
}

names! {
    /// A number. The files in ptx/src show what each is for.
    Name:
    // Every skeleton.
    Scratch Threads Lanes Unroll Items Results Count RunLength RowLength
    // Passes, and the sharing of a result.
    Passes FoldPasses OneRound Interior Flushes RoundsPerFlush CellBytes TicketBytes WholeBlocks
    Width Group Groups WarpMembers GroupWarps Split Splits Tiles
    // The outer reduction.
    Periodic Direct Totals Height Columns CellRows MergeRows FanIn RowPosition
    RealignStores StoreAlignment DestinationSizeLog2
    // Rows.
    WarpReaders ClusterReaders ClusterCells Stash StashStep
    // Stretches.
    Slabs SlabCount ResultsPerSlab StagesOutputs HasMarks
    // Boxes.
    Along AlongExtent AlongEndsRun CutAlong Across AcrossExtent AcrossEndsRun CutAcross
    SourceSize SourceRunUnit Backward BackwardStep Realign Chunks ChunksPerRun
    DestinationRunUnit Masked Skewed StoredLength Runs Packets PacketsPerRun
    SwizzleShift SwizzleMask SwizzleOnce EvenLanes WrapsOnce TwoLoops LaneLoop LaneStep LaneJump LaneInverse
}

names! {
    /// A list of loops that a kernel goes through with one index.
    ///
    /// `Within` leads from a lane to the next that has the same result, and `Abreast` to the next result's.
    Walk: Kept Items Within Abreast Stretches Boxes SourceRuns DestinationRuns DestinationRun
}
