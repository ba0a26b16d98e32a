//! Vector instruction sets, chosen at run time.

/// An instruction set that this processor has. Only [`Isa::available`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    /// What the crate was compiled for, which on AArch64 includes NEON.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// A loop that is written once and compiled for each instruction set.
pub trait Kernel {
    type Arguments;

    /// Must be `#[inline(always)]`, as must all that it calls, to take on the instruction set.
    ///
    /// # Safety
    /// As the type of the arguments states.
    unsafe fn run(arguments: &Self::Arguments);
}

/// A [`Kernel`] for one instruction set.
pub type Compiled<Arguments> = unsafe fn(&Arguments);

/// Defines the entry point of each x86 level, and the test for its features, from one list.
macro_rules! x86_levels {
    ($($entry:ident, $test:ident: [$($feature:tt)*];)*) => {$(
        #[cfg(target_arch = "x86_64")]
        $(#[target_feature(enable = $feature)])*
        unsafe fn $entry<K: Kernel>(arguments: &K::Arguments) {
            // SAFETY: the caller meets the kernel's conditions.
            unsafe { K::run(arguments) }
        }

        #[cfg(target_arch = "x86_64")]
        fn $test() -> bool {
            $(std::is_x86_feature_detected!($feature))&&*
        }
    )*};
}
x86_levels! {
    avx2, has_avx2: ["avx2" "fma" "f16c" "lzcnt"];
    avx512, has_avx512: ["avx2" "fma" "f16c" "lzcnt" "avx512f" "avx512bw" "avx512dq" "avx512vl"];
}

impl Isa {
    pub const BASELINE: Isa = Isa(Level::Baseline);

    /// Those of this processor, the widest last.
    pub fn available() -> impl Iterator<Item = Isa> {
        let levels = [
            (Level::Baseline, true),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, has_avx2()),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, has_avx512()),
        ];
        levels.into_iter().filter_map(|(level, present)| present.then_some(Isa(level)))
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Baseline if cfg!(target_arch = "x86_64") => "SSE2",
            Level::Baseline if cfg!(target_feature = "neon") => "NEON",
            Level::Baseline => "portable",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "AVX-512",
        }
    }

    #[cfg(target_arch = "x86_64")]
    pub fn has_f16c(self) -> bool {
        self.0 != Level::Baseline
    }

    #[cfg(target_arch = "x86_64")]
    pub fn has_avx512(self) -> bool {
        self.0 == Level::Avx512
    }

    pub fn compile<K: Kernel>(self) -> Compiled<K::Arguments> {
        match self.0 {
            Level::Baseline => K::run,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => avx2::<K>,
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => avx512::<K>,
        }
    }

    /// For a kernel that is used too seldom to be worth the build time of a third copy.
    pub fn compile_narrow<K: Kernel>(self) -> Compiled<K::Arguments> {
        match self.0 {
            Level::Baseline => K::run,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::Avx512 => avx2::<K>,
        }
    }

    /// [`Isa::compile_narrow`], but not for an x86 without AVX2. Few are left, and they take a plainer kernel.
    pub fn compile_unless_old<K: Kernel>(self) -> Option<Compiled<K::Arguments>> {
        #[cfg(target_arch = "x86_64")]
        return (self.0 != Level::Baseline).then_some(avx2::<K>);
        #[cfg(not(target_arch = "x86_64"))]
        Some(K::run)
    }

    /// The same of [`Isa::compile`].
    pub fn compile_wide_unless_old<K: Kernel>(self) -> Option<Compiled<K::Arguments>> {
        #[cfg(target_arch = "x86_64")]
        if self.0 == Level::Avx512 {
            return Some(avx512::<K>);
        }
        self.compile_unless_old::<K>()
    }

    /// For a kernel that is rare, or gains little from wider vectors.
    pub fn compile_once<K: Kernel>(self) -> Compiled<K::Arguments> {
        K::run
    }
}
