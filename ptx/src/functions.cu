// The elementary functions. build.py turns each into a section of functions.ptx, which kernels paste.
#define DEVICE static __device__ __forceinline__
#define FUNCTION extern "C" __device__

// libdevice's meet OpenCL's limits.
#define LIBDEVICE(name, call)                                 \
    FUNCTION float name##_f32(float x) { return call##f(x); } \
    FUNCTION double name##_f64(double x) { return call(x); }
#define LIBDEVICE_OF_TWO(name, call)                                      \
    FUNCTION float name##_f32(float x, float y) { return call##f(x, y); } \
    FUNCTION double name##_f64(double x, double y) { return call(x, y); }

LIBDEVICE(rsqrt, rsqrt)
LIBDEVICE(exp, exp)
LIBDEVICE(exp2, exp2)
LIBDEVICE(exp_m1, expm1)
LIBDEVICE(ln, log)
LIBDEVICE(log2, log2)
LIBDEVICE(log10, log10)
LIBDEVICE(ln_1p, log1p)
LIBDEVICE(sin, sin)
LIBDEVICE(cos, cos)
LIBDEVICE(tan, tan)
LIBDEVICE(asin, asin)
LIBDEVICE(acos, acos)
LIBDEVICE(atan, atan)
LIBDEVICE(sinh, sinh)
LIBDEVICE(cosh, cosh)
LIBDEVICE(tanh, tanh)
LIBDEVICE(erf, erf)
LIBDEVICE_OF_TWO(powf, pow)
LIBDEVICE_OF_TWO(atan2, atan2)
LIBDEVICE_OF_TWO(fmod, fmod)

FUNCTION float rough_log2_f32(float x) {
    asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Activations. An error in an exponent is that relative error in the result, so exponents are kept in two parts.
// `__fmul_rn` is a product that the compiler may not fuse.

DEVICE float rough_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

DEVICE float rough_recip(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Adding this rounds to an integer, and leaves it in the low bits.
constexpr float ROUNDER = 0x1.8p23f;
constexpr float LOG2_E = 1.442695f, LOG2_E_REST = 1.925963e-8f;

// sigmoid(x) = power * rest, where the power of two is at least 2^-126, and neither part is subnormal before the result is.
struct Sigmoid {
    float power, rest;
};

DEVICE Sigmoid split_sigmoid(float x) {
    const float rounded = fmaf(__saturatef(x * (-LOG2_E / 126)), -126, ROUNDER + 127);
    const float power = __uint_as_float(__float_as_uint(rounded) << 23);
    const float fraction = fmaf(x, -LOG2_E_REST, fmaf(x, -LOG2_E, rounded - (ROUNDER + 127)));
    return {power, rough_recip(power + rough_exp2(fraction))};
}

FUNCTION float sigmoid_f32(float x) {
    const Sigmoid s = split_sigmoid(x);
    return __fmul_rn(s.power, s.rest);
}

FUNCTION float silu_f32(float x) {
    const Sigmoid s = split_sigmoid(x);
    return __fmul_rn(fmaxf(x, -200) * s.power, s.rest);
}

constexpr float HEADROOM = 0x1p40f;

// HEADROOM * 2^(-rate * (high + low)), for exponents down to -164.
DEVICE float decay(float rate, float high, float low) {
    const float rounded = fmaf(high, -rate, ROUNDER + 40);
    const float fraction = fmaf(low, -rate, fmaf(high, -rate, (ROUNDER + 40) - rounded));
    return __uint_as_float(__float_as_uint(rough_exp2(fraction)) + (__float_as_uint(rounded) << 23));
}

// max(x, 0) - a Q(a), where a = |x|, and the normal distribution's tail Q(a) is exp(-a^2 / 2) t P(t).
FUNCTION float gelu_f32(float x) {
    // From tools/fit.py, which also makes up for the rounding of LOG2_E.
    constexpr float P[] = {0.39876887f, 1.3328271f, 3.6651268f, 15.293618f, -20.031527f, 266.03802f, -688.5567f, 528.8276f};
    const float a = fminf(fabsf(x), 14.5f), t = rough_recip(fabsf(x) + 3.3125f);
    float p = P[7] / HEADROOM;
#pragma unroll
    for (int i = 6; i >= 0; --i) p = fmaf(p, t, P[i] / HEADROOM);
    const float square = __fmul_rn(a, a);
    return fmaf(p * decay(LOG2_E / 2, square, fmaf(a, a, -square)), -a * t, fmaxf(x, -0.0f));
}

// The sigmoid's argument is RATE * a * (a^2 + SHIFT). SHIFT ends in zeros, so that taking the sum from it is exact.
template <class T>
struct Cubic {
    T high, low;

    __device__ Cubic(T a, T shift, T shift_rest, T rate_rest_ratio) {
        const T sum = fma(a, a, shift);
        high = fma(a, sum, T(0));
        low = fma(a, fma(a, a, shift - sum) + shift_rest, fma(a, sum, -high));
        low = fma(high, rate_rest_ratio, low);
    }
};

FUNCTION float gelu_tanh_f32(float x) {
    constexpr float RATE = 0x1.a5a7dp-4f, RATE_REST = -2.0161984e-9f;  // In powers of two.
    const float a = fminf(fabsf(x), 11);
    const Cubic<float> cubic(a, 0x1.65d26p4f, -1.081748e-6f, RATE_REST / RATE);
    const float e = decay(RATE, cubic.high, cubic.low);
    return fmaf(-a * e, rough_recip(HEADROOM + e), x < 0 ? -0.0f : x);
}

// In f64 each tail is two factors, so that only the last product can be subnormal.

FUNCTION double sigmoid_f64(double x) {
    const double e = exp(-fabs(x));
    return (x < 0 ? e : 1) / (1 + e);
}

FUNCTION double silu_f64(double x) {
    const double root = exp(-0.5 * fabs(x));
    return (x < 0 ? fmax(x, -800.0) * root * root : x) / fma(root, root, 1.0);
}

FUNCTION double gelu_f64(double x) {
    const double a = fmin(fabs(x), 39.0), square = __dmul_rn(a, a), root = exp(-0.25 * square);
    const double half = fma(fma(a, a, -square), -0.25, 0.5);
    return fma(half * erfcx(a * 0.7071067811865476) * root * -a, root, x < 0 ? -0.0 : x);
}

FUNCTION double gelu_tanh_f64(double x) {
    constexpr double RATE = 0.07135481627260025, RATE_REST = -6.175149918155315e-19;
    const double a = fmin(fabs(x), 22.0);
    const Cubic<double> cubic(a, 22.363860002253205, -1.6818583898065502e-11, RATE_REST / RATE);
    const double high = __dmul_rn(cubic.high, -RATE / 2), rough = exp(high);
    const double root = fma(rough, fma(cubic.low, -RATE / 2, fma(cubic.high, -RATE / 2, -high)), rough);
    return fma(-a * root / fma(root, root, 1.0), root, x < 0 ? -0.0 : x);
}
