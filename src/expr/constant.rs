//! What a `const fn` lacks: `?`, `unwrap` and `format!`.

/// `?`, with no conversion of the error.
macro_rules! attempt {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err(error),
        }
    };
}

pub(crate) use attempt;

/// `unwrap`, with the error's own message. In a constant, that is a build error.
#[inline]
#[track_caller]
pub(crate) const fn require<T: Copy>(result: Result<T, crate::LayoutError>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => error.panic(),
    }
}

/// Text with numbers in it.
pub(crate) struct Message {
    bytes: [u8; 384],
    len: usize,
}

impl Message {
    /// The template, with the next number in place of each `{}`.
    pub const fn new(template: &str, mut numbers: &[i128]) -> Self {
        let mut message = Self { bytes: [0; 384], len: 0 };
        let mut rest = template.as_bytes();
        loop {
            match (rest, numbers) {
                ([b'{', b'}', after @ ..], [number, others @ ..]) => {
                    if *number < 0 {
                        message.push(b'-');
                    }
                    message.push_decimal(number.unsigned_abs());
                    (rest, numbers) = (after, others);
                }
                ([byte, after @ ..], _) => {
                    message.push(*byte);
                    rest = after;
                }
                ([], _) => return message,
            }
        }
    }

    const fn push(&mut self, byte: u8) {
        self.bytes[self.len] = byte;
        self.len += 1;
    }

    const fn push_decimal(&mut self, number: u128) {
        let mut place = if number == 0 { 1 } else { 10_u128.pow(number.ilog10()) };
        while place > 0 {
            self.push(b'0' + (number / place % 10) as u8);
            place /= 10;
        }
    }

    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }

    #[track_caller]
    pub const fn panic(&self) -> ! {
        panic!("{}", self.as_str())
    }
}
