//! The methods that act on each element, but for those that only floats have.
//!
//! Bounds stand on the methods, not on the blocks, so that a wrong type gets the trait's own message. And no
//! macro writes the methods, since the error would then quote it.

use super::Value;
use super::recording::{self, binary, ternary, unary};
use super::types::IntoValue;
use crate::formula::{Draft, Function};
use crate::{Complex, ConvertTo, Element, Expr, Float, Integer, Real, Storable};

/// # Any number
impl<T> Value<T> {
    /// Converts to `U` by the rules of [`ConvertTo`], and [widens](Storable::Widened)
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
    pub fn to<U: Storable>(self) -> Value<U::Widened>
    where
        T: ConvertTo<U>,
    {
        Value::new(recording::convert(self.mark, U::STORED))
    }

    /// The magnitude, which is real. That of a complex number does not overflow early, and that of
    /// the least signed integer wraps.
    pub fn abs(self) -> Value<T::Part>
    where
        T: Element,
    {
        Value::new(unary(self.mark, Draft::abs))
    }

    /// `self == other`. It is false if either is NaN.
    pub fn eq(self, other: impl IntoValue<T>) -> Value<bool>
    where
        T: Element,
    {
        Value::new(binary(self.mark, other.mark(), Draft::equal))
    }

    /// `self != other`. It is true if either is NaN.
    pub fn ne(self, other: impl IntoValue<T>) -> Value<bool>
    where
        T: Element,
    {
        Value::new(binary(self.mark, other.mark(), Draft::unequal))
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
    /// `self < other`. It is false if either is NaN.
    pub fn lt(self, other: impl IntoValue<T>) -> Value<bool>
    where
        T: Real,
    {
        Value::new(binary(self.mark, other.mark(), |draft, a, b| draft.binary(Function::Lt, a, b)))
    }

    /// `self <= other`. It is false if either is NaN.
    pub fn le(self, other: impl IntoValue<T>) -> Value<bool>
    where
        T: Real,
    {
        Value::new(binary(self.mark, other.mark(), |draft, a, b| draft.binary(Function::Le, a, b)))
    }

    /// `self > other`. It is false if either is NaN.
    pub fn gt(self, other: impl IntoValue<T>) -> Value<bool>
    where
        T: Real,
    {
        Value::new(binary(self.mark, other.mark(), |draft, a, b| draft.binary(Function::Lt, b, a)))
    }

    /// `self >= other`. It is false if either is NaN.
    pub fn ge(self, other: impl IntoValue<T>) -> Value<bool>
    where
        T: Real,
    {
        Value::new(binary(self.mark, other.mark(), |draft, a, b| draft.binary(Function::Le, b, a)))
    }

    /// The lesser of the two. NaN wins, and -0 is less than +0.
    pub fn minimum(self, other: impl IntoValue<T>) -> Self
    where
        T: Real,
    {
        Value::new(binary(self.mark, other.mark(), |draft, a, b| draft.binary(Function::Min, a, b)))
    }

    /// The greater of the two. NaN wins, and +0 is greater than -0.
    pub fn maximum(self, other: impl IntoValue<T>) -> Self
    where
        T: Real,
    {
        Value::new(binary(self.mark, other.mark(), |draft, a, b| draft.binary(Function::Max, a, b)))
    }

    /// `min` if it is less than that, `max` if it is greater, and else itself, as in [`op::Clamp`](crate::op::Clamp).
    ///
    /// So -0 passes a `min` of 0. NaN wins, in a bound too, and `max` wins over a greater `min`.
    pub fn clamp(self, min: impl IntoValue<T>, max: impl IntoValue<T>) -> Self
    where
        T: Real,
    {
        Value::new(ternary([self.mark, min.mark(), max.mark()], Draft::clamp))
    }

    /// As Rust's `signum`: -1, 0 or 1 of an integer. Of a float it is -1 or 1 by the sign bit, of a zero too, or NaN.
    pub fn signum(self) -> Self
    where
        T: Real,
    {
        Value::new(unary(self.mark, Draft::signum))
    }

    /// The remainder that is not negative. For a positive divisor it is Python's `%`.
    ///
    /// Of integers it is 0 if the divisor is. Of floats it is rounded once, and so may equal the divisor's magnitude.
    pub fn rem_euclid(self, divisor: impl IntoValue<T>) -> Self
    where
        T: Real,
    {
        Value::new(binary(self.mark, divisor.mark(), Draft::rem_euclid))
    }

    /// The whole quotient that goes with [`rem_euclid`](Self::rem_euclid). For a positive divisor it is Python's `//`.
    ///
    /// Of integers it is 0 if the divisor is. Of floats it is within 3 ULP, and NaN where the remainder is.
    pub fn div_euclid(self, divisor: impl IntoValue<T>) -> Self
    where
        T: Real,
    {
        Value::new(binary(self.mark, divisor.mark(), Draft::div_euclid))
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
        T: Real<Widened = T>,
    {
        Value::new(recording::reinterpret(self.mark, T::Bits::KIND))
    }

    /// The inverse of [`to_bits`](Self::to_bits).
    pub fn from_bits(bits: impl IntoValue<T::Bits>) -> Self
    where
        T: Real<Widened = T>,
    {
        Value::new(recording::reinterpret(bits.mark(), T::KIND))
    }
}

/// # Integers
impl<T> Value<T> {
    /// The index expression `E`, with this value as its `k`.
    ///
    /// It is computed in `T`, by the rules of a value's operators: it wraps, and a signed quotient is truncated.
    /// The call is refused if `T` cannot hold a constant of `E`.
    ///
    /// ```
    /// use tilex::{Cpu, Device, expr};
    ///
    /// let dev = Cpu::new();
    /// let mut x = dev.tensor(&[5_u32, 32, 70], (3,))?;
    /// dev.map(&mut x, |x| x.set(x.get().eval::<expr!(k + k / 32)>()))?;
    /// assert_eq!(dev.read(&x)?, [5, 33, 72]);
    /// # Ok::<(), tilex::Error>(())
    /// ```
    pub fn eval<E: Expr>(self) -> Self
    where
        T: Integer,
    {
        Value::new(recording::expression(self.mark, E::AST))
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
