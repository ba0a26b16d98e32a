//! Typed calls behind one untyped face, so that the code that drives them compiles once.

use tilex::op::{Reduction, ReductionInto, Transform};
use tilex::{AnyLayout, Device, Result, View, ViewMut};

use super::model::{Model, Reducer, Step};
use super::value::{Bits, Item, typed, untyped};

/// The method of `Device` that is called.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Transform,
    InPlace,
    ReduceAxes,
    Reduce,
}

/// A whole buffer, and a view of it.
pub struct Operand {
    pub buffer: Vec<Bits>,
    pub offset: usize,
    pub layout: AnyLayout,
}

/// The arguments of a call. `InPlace` has no use for the destination, nor `Reduce`.
pub struct Call {
    pub source: Operand,
    pub destination: Operand,
    pub axes: Vec<usize>,
}

/// The buffers after a call.
pub struct Buffers {
    /// The source, unless the call was in place.
    pub source: Option<Vec<Bits>>,
    /// The buffer that was written; for `Reduce`, the one result.
    pub written: Vec<Bits>,
}

type Launch<D> = Box<dyn Fn(&D, &Call) -> Result<Buffers> + Send + Sync>;
type Source<'a, D, T> = View<'a, D, T, &'a AnyLayout>;
type Destination<'a, D, T> = ViewMut<'a, D, T, &'a AnyLayout>;
type Writer<'a, D, T, U> = &'a dyn Fn(Source<D, T>, Destination<D, U>) -> Result<()>;

/// One operator on one pair of types.
pub struct Kernel<D> {
    pub model: Model,
    pub method: Method,
    pub launch: Launch<D>,
}

/// An operator, and the same in the model's terms.
pub type Described<O> = (O, &'static [Step], Option<Reducer>);

impl<D: Device> Kernel<D> {
    pub fn transform<T: Item, U: Item>(
        (op, steps, _): Described<impl Transform<T, U> + Send + Sync + 'static>,
    ) -> Self {
        let launch: Launch<D> = Box::new(move |device, call| {
            between::<D, T, U>(device, call, &|from, to| device.transform(op, from, to))
        });
        Kernel {
            model: Model::new(T::TYPE, U::TYPE, steps, None),
            method: Method::Transform,
            launch,
        }
    }

    pub fn in_place<T: Item>(
        (op, steps, _): Described<impl Transform<T, T> + Send + Sync + 'static>,
    ) -> Self {
        let launch: Launch<D> = Box::new(move |device, call| {
            let mut buffer = upload::<D, T>(device, &call.source)?;
            device.transform_in_place(op, view_mut::<D, T>(&mut buffer, &call.source)?)?;
            Ok(Buffers { source: None, written: download::<D, T>(device, &buffer)? })
        });
        Kernel { model: Model::new(T::TYPE, T::TYPE, steps, None), method: Method::InPlace, launch }
    }

    pub fn reduce_axes<T: Item, U: Item>(
        (op, steps, reducer): Described<impl ReductionInto<T, U> + Send + Sync + 'static>,
    ) -> Self {
        let launch: Launch<D> = Box::new(move |device, call| {
            let axes = &call.axes[..];
            between::<D, T, U>(device, call, &|from, to| device.reduce_axes(op, from, axes, to))
        });
        let model = Model::new(T::TYPE, U::TYPE, steps, reducer);
        Kernel { model, method: Method::ReduceAxes, launch }
    }

    /// `reduce`, and `reduce_axes` into the type that `reduce` returns.
    pub fn reductions<T: Item, U: Item>(
        described: Described<
            impl Reduction<T, Output = U> + ReductionInto<T, U> + Send + Sync + 'static,
        >,
    ) -> [Self; 2] {
        let (op, by_axes) = (described.0, Self::reduce_axes::<T, U>(described));
        let model = by_axes.model.clone();
        assert_eq!(model.result_type(), U::TYPE, "the result type of {model}");
        let launch: Launch<D> = Box::new(move |device, call| {
            let buffer = upload::<D, T>(device, &call.source)?;
            let result = device.reduce(op, view::<D, T>(&buffer, &call.source)?)?;
            let source = Some(download::<D, T>(device, &buffer)?);
            Ok(Buffers { source, written: untyped(&[result]) })
        });
        [Kernel { model, method: Method::Reduce, launch }, by_axes]
    }
}

fn between<D: Device, T: Item, U: Item>(
    device: &D,
    call: &Call,
    write: Writer<D, T, U>,
) -> Result<Buffers> {
    let source = upload::<D, T>(device, &call.source)?;
    let mut destination = upload::<D, U>(device, &call.destination)?;
    write(
        view::<D, T>(&source, &call.source)?,
        view_mut::<D, U>(&mut destination, &call.destination)?,
    )?;
    let written = download::<D, U>(device, &destination)?;
    Ok(Buffers { source: Some(download::<D, T>(device, &source)?), written })
}

fn upload<D: Device, T: Item>(device: &D, operand: &Operand) -> Result<D::Buffer<T>> {
    device.upload(&typed::<T>(&operand.buffer))
}

fn download<D: Device, T: Item>(device: &D, buffer: &D::Buffer<T>) -> Result<Vec<Bits>> {
    Ok(untyped::<T>(&device.download(buffer)?))
}

fn view<'a, D: Device, T: Item>(
    buffer: &'a D::Buffer<T>,
    operand: &'a Operand,
) -> Result<Source<'a, D, T>> {
    View::with_offset(buffer, operand.offset, &operand.layout)
}

fn view_mut<'a, D: Device, T: Item>(
    buffer: &'a mut D::Buffer<T>,
    operand: &'a Operand,
) -> Result<Destination<'a, D, T>> {
    ViewMut::with_offset(buffer, operand.offset, &operand.layout)
}
