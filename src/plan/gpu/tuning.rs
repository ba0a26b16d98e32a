//! The planner's constants. Each was measured on an H100, and is a power of two unless it says otherwise.

#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub resident_threads: i64,
    pub stream_threads: i64,
    pub stream_thread_bytes: i64,
    pub stream_store_bytes: i64,
    pub stream_run_bytes: i64,
    pub box_threads: i64,
    pub box_bytes: i64,
    pub box_bias: i64,
    pub box_order: i64,
    pub inner_threads: i64,
    pub inner_split_threads: i64,
    pub inner_unroll: i64,
    pub inner_depth: i64,
    pub inner_waves: i64,
    pub inner_block_bytes: i64,
    pub inner_least_group: i64,
    pub unsplit_bytes: i64,
    pub outer_threads: i64,
    pub outer_split_threads: i64,
    pub outer_unroll: i64,
    pub outer_depth: i64,
    pub outer_width: i64,
    pub outer_waves: i64,
    pub stretch_threads: i64,
    pub stretch_bytes: i64,
    pub short_row_bytes: i64,
    pub stage_whole_rows: i64,
    pub overlap: i64,
    pub load_hint: i64,
    pub store_hint: i64,
}

impl Tuning {
    pub const DEFAULT: Tuning = Tuning {
        resident_threads: 1024,
        stream_threads: 256,
        stream_thread_bytes: 32,
        stream_store_bytes: 16,
        stream_run_bytes: 64,
        box_threads: 256,
        box_bytes: 32 << 10,
        box_bias: 1,
        box_order: 0,
        inner_threads: 256,
        inner_split_threads: 512,
        inner_unroll: 4,
        inner_depth: 8,
        inner_waves: 4,
        inner_block_bytes: 128 << 10,
        inner_least_group: 2,
        unsplit_bytes: 64 << 10,
        outer_threads: 256,
        outer_split_threads: 512,
        outer_unroll: 8,
        outer_depth: 32,
        outer_width: 32,
        outer_waves: 1,
        stretch_threads: 256,
        stretch_bytes: 32 << 10,
        short_row_bytes: 128,
        stage_whole_rows: 0,
        overlap: 1,
        load_hint: 0,
        store_hint: 0,
    };
}

impl Tuning {
    pub fn from_env() -> Tuning {
        let mut t = Tuning::DEFAULT;
        for pair in std::env::var("TILEX_TUNING").unwrap_or_default().split(',') {
            let Some((name, value)) = pair.split_once('=') else { continue };
            *match name {
                "resident_threads" => &mut t.resident_threads,
                "stream_threads" => &mut t.stream_threads,
                "stream_thread_bytes" => &mut t.stream_thread_bytes,
                "stream_store_bytes" => &mut t.stream_store_bytes,
                "stream_run_bytes" => &mut t.stream_run_bytes,
                "box_threads" => &mut t.box_threads,
                "box_bytes" => &mut t.box_bytes,
                "box_bias" => &mut t.box_bias,
                "box_order" => &mut t.box_order,
                "inner_threads" => &mut t.inner_threads,
                "inner_split_threads" => &mut t.inner_split_threads,
                "inner_unroll" => &mut t.inner_unroll,
                "inner_depth" => &mut t.inner_depth,
                "inner_waves" => &mut t.inner_waves,
                "inner_block_bytes" => &mut t.inner_block_bytes,
                "inner_least_group" => &mut t.inner_least_group,
                "unsplit_bytes" => &mut t.unsplit_bytes,
                "outer_threads" => &mut t.outer_threads,
                "outer_split_threads" => &mut t.outer_split_threads,
                "outer_unroll" => &mut t.outer_unroll,
                "outer_depth" => &mut t.outer_depth,
                "outer_width" => &mut t.outer_width,
                "outer_waves" => &mut t.outer_waves,
                "stretch_threads" => &mut t.stretch_threads,
                "stretch_bytes" => &mut t.stretch_bytes,
                "short_row_bytes" => &mut t.short_row_bytes,
                "stage_whole_rows" => &mut t.stage_whole_rows,
                "overlap" => &mut t.overlap,
                "load_hint" => &mut t.load_hint,
                "store_hint" => &mut t.store_hint,
                _ => panic!("{name}"),
            } = value.parse().unwrap();
        }
        t
    }
}
