// error: round_up(4294967295, 2): the result does not fit in u32
const PITCH: u32 = tilex::math::u32::round_up(u32::MAX, 2);

fn main() {
    println!("{PITCH}");
}
