//! The functions of a formula. Anything else is spelled in these when it is recorded.

macro_rules! elementary {
    ($($function:ident: $name:literal, $arity:literal;)*) => {
        /// A function of floats that is computed to within a few ULP.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Elementary {
            $($function),*
        }

        impl Elementary {
            #[inline(always)]
            const fn row(self) -> (&'static str, usize) {
                match self {
                    $(Elementary::$function => ($name, $arity)),*
                }
            }
        }
    };
}

elementary! {
    Rsqrt:    "rsqrt",     1;
    Exp:      "exp",       1;
    Exp2:     "exp2",      1;
    ExpM1:    "exp_m1",    1;
    Ln:       "ln",        1;
    Log2:     "log2",      1;
    // Only of a normal f32, and with an error of up to 2^-22 however small its result is.
    RoughLog2: "rough_log2", 1;
    Log10:    "log10",     1;
    Ln1p:     "ln_1p",     1;
    Pow:      "powf",      2;
    Sin:      "sin",       1;
    Cos:      "cos",       1;
    Tan:      "tan",       1;
    Asin:     "asin",      1;
    Acos:     "acos",      1;
    Atan:     "atan",      1;
    Atan2:    "atan2",     2;
    Sinh:     "sinh",      1;
    Cosh:     "cosh",      1;
    Tanh:     "tanh",      1;
    Erf:      "erf",       1;
    Sigmoid:  "sigmoid",   1;
    Silu:     "silu",      1;
    Gelu:     "gelu",      1;
    GeluTanh: "gelu_tanh", 1;
    // Rust's `%`, which is exact.
    Fmod:     "fmod",      2;
}

macro_rules! functions {
    ($($(#[$doc:meta])* $function:ident: $name:literal, $arity:literal;)*) => {
        /// A function of up to three values.
        ///
        /// Unless a row says otherwise, its operands have one type, which is its result's: an integer of 8 to 64
        /// bits, f32 or f64. Integers wrap, and floats are rounded correctly.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Function {
            $($(#[$doc])* $function,)*
            Elementary(Elementary),
        }

        impl Function {
            #[inline(always)]
            const fn row(self) -> (&'static str, usize) {
                match self {
                    $(Function::$function => ($name, $arity),)*
                    Function::Elementary(function) => function.row(),
                }
            }
        }
    };
}

functions! {
    /// From any type to any other, but not from complex to real, and not to bool.
    Convert:     "to",        1;
    /// The same bits, as another real type of that size.
    Reinterpret: "bits",      1;
    Add:         "add",       2;
    Sub:         "sub",       2;
    Mul:         "mul",       2;
    /// An integer quotient is truncated, and is 0 if the divisor is.
    Div:         "div",       2;
    /// Of integers. It has the dividend's sign, and is 0 if the divisor is.
    Rem:         "rem",       2;
    /// Of a float, flips the sign bit.
    Neg:         "neg",       1;
    /// Of a float, clears the sign bit.
    Abs:         "abs",       1;
    /// NaN wins, and -0 is less than +0.
    Min:         "minimum",   2;
    Max:         "maximum",   2;
    /// Of integers or bools, as are the next three.
    And:         "and",       2;
    Or:          "or",        2;
    Xor:         "xor",       2;
    Not:         "not",       1;
    /// The count is read as unsigned, and one of the type's width or more shifts every bit out.
    Shl:         "shl",       2;
    Shr:         "shr",       2;
    /// Gives a bool, as do the next three. Only `Ne` is true of a NaN.
    Eq:          "eq",        2;
    Ne:          "ne",        2;
    Lt:          "lt",        2;
    Le:          "le",        2;
    /// A bool, and then two values of one type, which may be bool too.
    Select:      "select",    3;
    /// Of floats, as are the next six.
    MulAdd:      "mul_add",   3;
    Sqrt:        "sqrt",      1;
    Floor:       "floor",     1;
    Ceil:        "ceil",      1;
    Trunc:       "trunc",     1;
    /// Ties go to the even number.
    Round:       "round",     1;
    CopySign:    "copysign",  2;
    /// Of floats from 0 to 2^63, to within two ULP.
    QuickDiv:    "quick_div", 2;
    /// Of f32, to within two ULP. It may give 0 for a result that is subnormal.
    QuickExp2:   "quick_exp2", 1;
    /// Of a coordinate and an extent of 1 or more, both i32 or i64, as are the next two: the nearest that is inside.
    Clamped:     "clamped",   2;
    /// The one that is inside and a multiple of the extent away.
    Wrapped:     "wrapped",   2;
    /// The same, where every other lap runs backwards and the ends are not repeated.
    Mirrored:    "mirrored",  2;
    /// Of a seed and a counter, both u64: the u32 of Philox4x32-10 that [`random::bits`](crate::random::bits) defines.
    Philox:      "philox",    2;
    /// A complex number from its two parts.
    Complex:     "complex",   2;
    /// Of a complex number, as are the next three.
    Re:          "re",        1;
    Im:          "im",        1;
    Conjugate:   "conj",      1;
    /// It does not overflow early, and an infinite part wins over a NaN.
    Magnitude:   "magnitude", 1;
}

impl Function {
    pub const fn name(self) -> &'static str {
        self.row().0
    }

    #[inline]
    pub const fn arity(self) -> usize {
        self.row().1
    }
}
