//! The planner's constants.
macro_rules! knobs { ($($name:ident = $value:expr,)*) => {
#[derive(Clone, Copy, Debug)]
pub struct Tuning { $(pub $name: i64,)* }
impl Tuning {
    pub fn from_env() -> Tuning {
        let mut t = Tuning { $($name: $value,)* };
        for pair in std::env::var("TILEX_TUNING").unwrap_or_default().split(',') {
            let Some((name, value)) = pair.split_once('=') else { continue };
            *match name { $(stringify!($name) => &mut t.$name,)* _ => panic!("{name}") } = value.parse().unwrap();
        }
        t
    }
}
}}
knobs! {
    resident_threads = 1024,
    stream_threads = 512,
    stream_thread_bytes = 8,
    stream_store_bytes = 16,
    stream_run_bytes = 64,
    box_threads = 512,
    box_bytes = 32 << 10,
    box_bias = 0,
    box_order = 0,
    inner_threads = 256,
    inner_split_threads = 512,
    inner_unroll = 8,
    inner_depth = 2,
    inner_waves = 16,
    inner_block_bytes = 32 << 10,
    inner_least_group = 2,
    unsplit_bytes = 256 << 10,
    outer_threads = 256,
    outer_split_threads = 512,
    outer_unroll = 8,
    outer_depth = 32,
    outer_width = 32,
    outer_waves = 1,
    stretch_threads = 256,
    stretch_bytes = 16 << 10,
    short_row_bytes = 128,
    e0 = 0, e1 = 0, e2 = 0, e3 = 0, e4 = 0, e5 = 0, skew_bytes = 32, skew_boxes = 3, period_packets = 8, inner_row_waves = 1, inner_row_threads = 256,
    overlap = 1,
    load_hint = 0,
    store_hint = 0,
}
