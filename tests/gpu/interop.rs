use tilex::interop::cudarc_019::cudarc::driver::{
    CudaContext, DevicePtrMut, LaunchConfig, PushKernelArg, sys,
};
use tilex::interop::cudarc_019::cudarc::nvrtc::Ptx;
use tilex::interop::cudarc_019::{CudaExt, view_from_raw, view_mut_from_raw};
use tilex::{Complex, Const, Cuda, Device, Error, RowMajor, Strided, View, ViewMut, op, u4};

use crate::{Outcome, own_process, share_process, sum};

#[test]
#[ignore = "needs a GPU"]
fn views_borrow_slices_and_views_of_any_stream() -> Outcome {
    let _shared = share_process();
    let context = CudaContext::new(0)?;
    for stream in [context.default_stream(), context.per_thread_stream(), context.new_stream()?] {
        for gpu in [Cuda::from_stream(stream.clone())?, Cuda::new(0)?] {
            let x = stream.clone_htod(&[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])?;
            let mut y = stream.alloc_zeros::<i32>(8)?;
            assert_eq!(sum(&gpu, &x, 7)?, 28.0);
            let (from, mut to) = (x.slice(1..), y.slice_mut(1..7));
            let columns = View::new(&from, Strided::new((3, 2), (1, 3)))?;
            gpu.transform(op::Identity, columns, ViewMut::new(&mut to, RowMajor::new((3, 2)))?)?;
            gpu.transform_in_place(op::Neg, ViewMut::new(&mut y, RowMajor::new((3,)))?)?;
            assert_eq!(stream.clone_dtoh(&y)?, [0, -2, -5, 3, 6, 4, 7, 0]);
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn work_on_one_buffer_stays_in_order_across_streams() -> Outcome {
    const LEN: usize = 1 << 24;
    let _shared = share_process();
    let (gpus, other) =
        ([Cuda::new(0)?, Cuda::new(0)?, Cuda::new(0)?], CudaContext::new(0)?.new_stream()?);
    let mut x = gpus[0].zeros::<i32>(LEN)?;
    for gpu in gpus.iter().cycle().take(60) {
        gpu.transform_in_place(
            op::Affine { scale: 1.0, shift: 1.0 },
            ViewMut::new(&mut x, RowMajor::new((LEN,)))?,
        )?;
    }
    assert!(other.clone_dtoh(&x)?.iter().all(|&value| value == 60));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_buffer_is_an_argument_of_a_users_kernel() -> Outcome {
    const COPY_ONE: &str = ".version 7.8\n.target sm_75\n.address_size 64
        .visible .entry copy_one(.param .u64 from, .param .u64 to) {
            .reg .b64 %p<2>; .reg .b32 %v;
            ld.param.u64 %p0, [from]; ld.param.u64 %p1, [to];
            ld.global.b32 %v, [%p0]; st.global.b32 [%p1+4], %v; ret;
        }";
    let _shared = share_process();
    let gpu = Cuda::new(0)?;
    let kernel =
        gpu.stream().context().load_module(Ptx::from_src(COPY_ONE))?.load_function("copy_one")?;
    let (from, mut to) = (gpu.upload(&[7.0_f32])?, gpu.zeros::<f32>(2)?);
    // SAFETY: the kernel reads the first element of one buffer, and writes the second of the other.
    unsafe {
        gpu.stream()
            .launch_builder(&kernel)
            .arg(&from)
            .arg(&mut to)
            .launch(LaunchConfig::for_num_elems(1))
    }?;
    assert_eq!(gpu.download(&to)?, [0.0, 7.0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn raw_addresses_make_views_if_they_are_aligned() -> Outcome {
    let _shared = share_process();
    let gpu = Cuda::new(0)?;
    let mut parts = gpu.upload(&[1.0_f32, 2.0, 3.0, 4.0, 5.0])?;
    let (address, context) = (parts.device_ptr_mut(gpu.stream()).0, gpu.stream().context());
    // SAFETY: `parts` holds two complex numbers at either address, on this stream, and is not otherwise in use.
    unsafe {
        gpu.transform_in_place(
            op::Conjugate,
            view_mut_from_raw::<Complex<f32>, _>(context, address, 2, RowMajor::new((2,)))?,
        )?;
        let misaligned =
            view_from_raw::<Complex<f32>, _>(context, address + 4, 2, RowMajor::new((2,)))?;
        assert!(matches!(
            gpu.reduce(op::Sum, misaligned),
            Err(Error::Misaligned { element_size: 8, .. })
        ));
        assert!(view_from_raw::<f32, _>(context, address, 5, RowMajor::new((6,))).is_err());
    }
    assert_eq!(gpu.download(&parts)?, [1.0, -2.0, 3.0, -4.0, 5.0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_slice_of_bytes_is_any_type_to_which_it_is_aligned() -> Outcome {
    let _shared = share_process();
    let gpu = Cuda::new(0)?;
    let mut bytes = gpu.stream().clone_htod(&[0x11_u8, 0x32, 0x54, 0x76, 0x99])?;
    let (from_second, pair) = (bytes.slice(1..), RowMajor::new((2,)));
    assert_eq!(gpu.read(View::from_bytes::<u16>(&bytes, 0, pair)?)?, [0x3211, 0x7654]);
    assert_eq!(gpu.map_reduce(View::from_bytes::<u4>(&from_second, 1, pair)?, |x| x.sum())?, 3 + 4);

    let mut from_second = bytes.slice_mut(1..);
    let misaligned = ViewMut::from_bytes::<u16>(&mut from_second, 0, pair)?;
    let refusal = gpu.map(misaligned, |x| x.set(x.get() + 1));
    assert!(matches!(refusal, Err(Error::Misaligned { element_size: 2, .. })));
    gpu.map(ViewMut::from_bytes::<u4>(&mut from_second, 2, pair)?, |x| x.set(x.get() + 1))?;
    assert_eq!(gpu.stream().clone_dtoh(&bytes)?, [0x11, 0x32, 0x65, 0x76, 0x99]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn pinned_memory_may_change_as_soon_as_it_is_uploaded() -> Outcome {
    const LEN: usize = 1 << 24;
    let _shared = share_process();
    let gpu = Cuda::new(0)?;
    // SAFETY: filled before it is read.
    let mut pinned = unsafe { gpu.stream().context().alloc_pinned::<f32>(LEN) }?;
    pinned.as_mut_slice()?.fill(1.0);
    let x = gpu.upload(pinned.as_slice()?)?;
    pinned.as_mut_slice()?[LEN - 1] = -1000.0;
    assert_eq!(sum(&gpu, &x, LEN)?, LEN as f32);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn memory_of_another_context_is_refused() -> Outcome {
    let _alone = own_process();
    let gpu = Cuda::new(0)?;
    let (mut raw, device) = (std::ptr::null_mut(), gpu.stream().context().cu_device());
    // cudarc names this function differently under each toolkit version.
    type Create = unsafe extern "C" fn(*mut sys::CUcontext, u32, sys::CUdevice) -> sys::CUresult;
    // SAFETY: the symbol has that type, and cudarc takes over the new context.
    let other = unsafe {
        let driver =
            libloading::Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" })?;
        driver.get::<Create>("cuCtxCreate_v2")?(&mut raw, 0, device).result()?;
        Cuda::from_stream(CudaContext::from_raw_context(0, device, raw)?.new_stream()?)?
    };
    let (theirs, mut ours) = (other.upload(&[1.0_f32, 2.0])?, gpu.upload(&[5.0_f32, 6.0])?);
    let pair = RowMajor::new((2,));
    let refusals = [
        gpu.transform(op::Identity, View::new(&theirs, pair)?, ViewMut::new(&mut ours, pair)?)
            .err(),
        gpu.download(&theirs).err(),
        sum(&gpu, &other.stream().alloc_zeros::<f32>(2)?, 2).err(),
    ];
    assert!(
        refusals.iter().all(|refusal| matches!(refusal, Some(Error::ForeignMemory { .. }))),
        "{refusals:?}"
    );
    assert_eq!((gpu.download(&ours)?, sum(&other, &theirs, 2)?), (vec![5.0, 6.0], 3.0));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_prepared_call_compiles_nothing() -> Outcome {
    fn peak<D: Device>(device: &D) -> tilex::Result<i32> {
        let x = device.upload(&Vec::from_iter(0..64_000))?;
        device.reduce(op::Max, View::new(&x, RowMajor::new((1000, Const::<64>)))?)
    }
    let _shared = share_process();
    let gpu = Cuda::new(0)?;
    assert_eq!(gpu.kernel_count(), 0);
    gpu.prepare(peak)?;
    assert_eq!((gpu.kernel_count(), peak(&gpu)?, gpu.kernel_count()), (1, 63_999, 1));
    Ok(())
}
