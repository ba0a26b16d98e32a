//! The methods that act on each element.
//!
//! Bounds stand on the methods, not on the blocks, so that a wrong type gets the trait's own message.

use super::Value;
use super::recording::{self, binary, ternary, unary};
use super::types::{Float, HasBits, IntoValue, Takes};
use crate::formula::{Draft, Elementary, Function};
use crate::{Complex, Element, Real, Storable};

/// Each row is a method of one value, and how it is spelled.
macro_rules! unary_methods {
    ($bound:ident: $($(#[$doc:meta])* $name:ident -> $result:ty = $spell:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(self) -> Value<$result>
        where
            T: $bound,
        {
            Value::new(unary(self.mark, $spell))
        }
    )*};
}

/// The same, of two values.
macro_rules! binary_methods {
    ($bound:ident: $($(#[$doc:meta])* $name:ident($other:ident) -> $result:ty = $spell:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(self, $other: impl IntoValue<T>) -> Value<$result>
        where
            T: $bound,
        {
            Value::new(binary(self.mark, $other.mark(), $spell))
        }
    )*};
}

macro_rules! elementary_methods {
    ($($(#[$doc:meta])* $name:ident = $function:ident;)*) => {
        unary_methods! {
            Float: $($(#[$doc])* $name -> T = |draft, x| draft.unary(Function::Elementary(Elementary::$function), x);)*
        }
    };
}

/// # Any number
impl<T> Value<T> {
    /// Converts to `U` by the rules of [`ConvertTo`](crate::ConvertTo), and [widens](Storable::Widened)
    /// the result again. A `bool` becomes 0 or 1.
    ///
    /// ```
    /// use tilex::{Cpu, Device, f16};
    ///
    /// let dev = Cpu::new();
    /// let x = dev.tensor(&[3001_i32], (1,))?;
    /// // An f32, rounded as f16 rounds.
    /// assert_eq!(dev.map_reduce(&x, |x| x.to::<f16>().sum())?, 3000.0_f32);
    /// # Ok::<(), tilex::Error>(())
    /// ```
    pub fn to<U: Takes<T>>(self) -> Value<<U as Storable>::Widened> {
        Value::new(recording::convert(self.mark, U::STORED))
    }

    unary_methods! {
        Element:
        /// The magnitude, which is real. That of a complex number does not overflow early, and that of
        /// the least signed integer wraps.
        abs -> T::Part = Draft::abs;
    }

    binary_methods! {
        Element:
        /// `self == other`. It is false if either is NaN.
        eq(other) -> bool = Draft::equal;
        /// `self != other`. It is true if either is NaN.
        ne(other) -> bool = Draft::unequal;
    }
}

/// # Real numbers
///
/// ```
/// use tilex::{Cpu, Device};
///
/// let dev = Cpu::new();
/// let x = dev.tensor(&[-3_i32, 2, 9], (3,))?;
/// let (positive, total) = dev.map_reduce(&x, |x| (x.gt(0).count(), x.clamp(0, 6).sum()))?;
/// assert_eq!((positive, total), (2, 8));
/// # Ok::<(), tilex::Error>(())
/// ```
impl<T> Value<T> {
    binary_methods! {
        Real:
        /// `self < other`. It is false if either is NaN.
        lt(other) -> bool = |draft, a, b| draft.binary(Function::Lt, a, b);
        /// `self <= other`. It is false if either is NaN.
        le(other) -> bool = |draft, a, b| draft.binary(Function::Le, a, b);
        /// `self > other`. It is false if either is NaN.
        gt(other) -> bool = |draft, a, b| draft.binary(Function::Lt, b, a);
        /// `self >= other`. It is false if either is NaN.
        ge(other) -> bool = |draft, a, b| draft.binary(Function::Le, b, a);
        /// The lesser of the two. NaN wins, and -0 is less than +0.
        minimum(other) -> T = |draft, a, b| draft.binary(Function::Min, a, b);
        /// The greater of the two. NaN wins, and +0 is greater than -0.
        maximum(other) -> T = |draft, a, b| draft.binary(Function::Max, a, b);
    }

    /// `self.maximum(min).minimum(max)`. So NaN wins, in a bound too, and `max` wins over a greater `min`.
    pub fn clamp(self, min: impl IntoValue<T>, max: impl IntoValue<T>) -> Self
    where
        T: Real,
    {
        Value::new(ternary([self.mark, min.mark(), max.mark()], |draft, x, min, max| {
            let raised = draft.binary(Function::Max, x, min);
            draft.binary(Function::Min, raised, max)
        }))
    }

    /// Its bits, as the unsigned integer of its size.
    ///
    /// ```
    /// use tilex::Value;
    ///
    /// /// The greatest power of two that is at most `x`, a positive normal number.
    /// fn power_below(x: Value<f32>) -> Value<f32> {
    ///     Value::from_bits(x.to_bits() & 0x7F80_0000)
    /// }
    /// ```
    pub fn to_bits(self) -> Value<T::Bits>
    where
        T: HasBits,
    {
        Value::new(recording::reinterpret(self.mark, T::Bits::KIND))
    }

    /// The inverse of [`to_bits`](Self::to_bits).
    pub fn from_bits(bits: impl IntoValue<T::Bits>) -> Self
    where
        T: HasBits + Element,
    {
        Value::new(recording::reinterpret(bits.mark(), T::KIND))
    }
}

/// # Floats
///
/// The first methods are exact or rounded correctly, so the devices agree to the bit. From
/// [`rsqrt`](Self::rsqrt) on, the last bits may differ between devices. The limits that are given hold
/// in f32 and f64, for subnormal numbers too.
///
/// ```
/// use tilex::{Cpu, Device};
///
/// let dev = Cpu::new();
/// let (gate, mut up) = (dev.tensor(&[0.0_f32, 100.0], (2,))?, dev.tensor(&[5.0_f32, 2.0], (2,))?);
/// dev.map((&gate, &mut up), |(gate, up)| up.set((gate.silu() * up.get()).round()))?;
/// assert_eq!(dev.read(&up)?, [0.0, 200.0]);
/// # Ok::<(), tilex::Error>(())
/// ```
impl<T> Value<T> {
    /// `self * factor + addend`, rounded once.
    pub fn mul_add(self, factor: impl IntoValue<T>, addend: impl IntoValue<T>) -> Self
    where
        T: Float,
    {
        let operands = [self.mark, factor.mark(), addend.mark()];
        Value::new(ternary(operands, |draft, a, b, c| draft.ternary(Function::MulAdd, a, b, c)))
    }

    unary_methods! {
        Float:
        /// `1 / self`.
        recip -> T = Draft::reciprocal;
        /// The square root.
        sqrt -> T = |draft, x| draft.unary(Function::Sqrt, x);
        /// The greatest whole number that is not greater.
        floor -> T = |draft, x| draft.unary(Function::Floor, x);
        /// The least whole number that is not less.
        ceil -> T = |draft, x| draft.unary(Function::Ceil, x);
        /// The whole part.
        trunc -> T = |draft, x| draft.unary(Function::Trunc, x);
        /// The nearest whole number. Ties go to the even one, unlike in `f32::round`.
        round -> T = |draft, x| draft.unary(Function::Round, x);
        /// Whether it is NaN.
        is_nan -> bool = |draft, x| draft.binary(Function::Ne, x, x);
        /// Whether it is neither infinite nor NaN.
        is_finite -> bool = Draft::finite;
    }

    binary_methods! {
        Float:
        /// Its magnitude, with the sign bit of `sign`.
        copysign(sign) -> T = |draft, a, b| draft.binary(Function::CopySign, a, b);
    }

    elementary_methods! {
        /// `1 / sqrt(self)`, within 2 ULP.
        rsqrt = Rsqrt;
        /// e to this power, within 3 ULP.
        exp = Exp;
        /// 2 to this power, within 3 ULP.
        exp2 = Exp2;
        /// `exp(self) - 1`, within 3 ULP even near 0.
        exp_m1 = ExpM1;
        /// The natural logarithm, within 3 ULP.
        ln = Ln;
        /// The logarithm to base 2, within 3 ULP.
        log2 = Log2;
        /// `ln(1 + self)`, within 3 ULP even near 0.
        ln_1p = Ln1p;
        /// The sine of radians, within 4 ULP.
        sin = Sin;
        /// The cosine of radians, within 4 ULP.
        cos = Cos;
        /// The hyperbolic tangent, within 5 ULP.
        tanh = Tanh;
        /// The error function, within 16 ULP.
        erf = Erf;
        /// `1 / (1 + exp(-self))`. Like the other activations it keeps its tails, and makes no NaN of a
        /// finite number.
        sigmoid = Sigmoid;
        /// `self * sigmoid(self)`.
        silu = Silu;
        /// `self * (1 + erf(self / sqrt(2))) / 2`.
        gelu = Gelu;
        /// GELU as approximated by `tanh`: `x * (1 + tanh(sqrt(2 / π) * (x + 0.044715 * x³))) / 2`.
        gelu_tanh = GeluTanh;
    }

    binary_methods! {
        Float:
        /// `self` to the power `exponent`, within 16 ULP.
        powf(exponent) -> T = |draft, a, b| draft.binary(Function::Elementary(Elementary::Pow), a, b);
    }
}

/// # Positions
impl Value<u64> {
    /// Each element's index along `axis` of the call's whole shape.
    ///
    /// ```
    /// use tilex::{Cpu, Device, Value};
    ///
    /// let dev = Cpu::new();
    /// let mut identity = dev.zero_tensor::<u8, _>((2, 2))?;
    /// dev.map(&mut identity, |y| y.set(Value::position(0).eq(Value::position(1))))?;
    /// assert_eq!(dev.read(&identity)?, [1, 0, 0, 1]);
    /// # Ok::<(), tilex::Error>(())
    /// ```
    pub fn position(axis: usize) -> Self {
        Value::new(recording::position(axis))
    }
}

/// # Complex numbers
///
/// ```
/// use tilex::{Complex, Cpu, Device, Value};
///
/// let dev = Cpu::new();
/// let (re, im) = (dev.tensor(&[3.0_f32], (1,))?, dev.tensor(&[4.0_f32], (1,))?);
/// let total = dev.map_reduce((&re, &im), |(re, im)| (Value::complex(re, im).conj() * 2.0).sum())?;
/// assert_eq!(total, Complex::new(6.0, -8.0));
/// # Ok::<(), tilex::Error>(())
/// ```
impl<P: Float> Value<Complex<P>> {
    /// The number with these two parts.
    pub fn complex(re: impl IntoValue<P>, im: impl IntoValue<P>) -> Self {
        Value::new(binary(re.mark(), im.mark(), |draft, re, im| {
            draft.binary(Function::Complex, re, im)
        }))
    }

    /// The real part.
    pub fn re(self) -> Value<P> {
        Value::new(unary(self.mark, |draft, z| draft.parts(z)[0]))
    }

    /// The imaginary part.
    pub fn im(self) -> Value<P> {
        Value::new(unary(self.mark, |draft, z| draft.parts(z)[1]))
    }

    /// The conjugate: the sign bit of the imaginary part is flipped.
    pub fn conj(self) -> Self {
        Value::new(unary(self.mark, |draft, z| draft.unary(Function::Conjugate, z)))
    }

    /// `re * re + im * im`.
    pub fn norm_sqr(self) -> Value<P> {
        Value::new(unary(self.mark, Draft::norm_sqr))
    }
}

/// # Conditions
impl Value<bool> {
    /// `if_true` where this holds, and `if_false` elsewhere. A NaN on the other side does no harm.
    ///
    /// ```
    /// use tilex::Value;
    ///
    /// fn without_nan(x: Value<f32>) -> Value<f32> {
    ///     x.is_nan().select(0.0, x)
    /// }
    /// ```
    pub fn select<T>(self, if_true: impl IntoValue<T>, if_false: impl IntoValue<T>) -> Value<T> {
        Value::new(ternary([self.mark, if_true.mark(), if_false.mark()], Draft::choose))
    }
}
