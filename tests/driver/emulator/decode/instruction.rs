//! The table of instructions. Plain arithmetic is in `integer`, `float` and `convert`.

use super::builder::Builder;
use super::format::F32;
use super::opcode::{Class, Opcode, Type};
use super::syntax::{items, literal};
use super::{convert, float, integer};
use crate::emulator::program::{Access, Exchange, Function, Op, Reg, Space};

const UNKNOWN: &str = "unknown instruction";
const MMA: [&str; 5] = ["sync", "aligned", "m16n8k16", "row", "col"];
/// With one of these, a thread may be waiting for another's store.
const ORDERS: &[&str] = &["volatile", "relaxed", "acquire", "release", "acq_rel", "sc"];
const SCOPES: &[&str] = &["cta", "cluster", "gpu", "sys", "gl"];
const HINTS: &[&str] = &[
    "weak",
    "nc",
    "ca",
    "cg",
    "cs",
    "lu",
    "cv",
    "wb",
    "wt",
    "L1::no_allocate",
    "L2::128B",
    "L2::256B",
];

type Decoded = Result<(), String>;

pub fn decode(builder: &mut Builder<'_>, opcode: &str, operands: &[&str]) -> Decoded {
    let opcode = &mut Opcode::parse(opcode);
    match (opcode.name, &opcode.types.clone()[..], operands) {
        ("ld", &[ty], &[targets, address]) => load(builder, opcode, ty, targets, address)?,
        ("st", &[ty], &[address, values]) => store(builder, opcode, ty, address, values)?,
        ("atom", &[ty], &[target, address, ref rest @ ..]) => {
            atomic(builder, opcode, ty, target, address, rest)?
        }
        ("red", &[ty], &[address, ref rest @ ..]) => {
            atomic(builder, opcode, ty, "_", address, rest)?
        }
        ("cp", [], _) if opcode.take("async") => copy(builder, opcode, operands)?,
        ("shfl" | "vote" | "match" | "redux", &[ty], &[target, ref rest @ ..])
            if opcode.take("sync") =>
        {
            exchange(builder, opcode, ty, target, rest)?
        }
        (
            "mma",
            &[sum, left @ Type { class: Class::Float(format), bits: 16 }, right, start],
            &[targets, a, b, c],
        ) if left == right
            && [sum, start] == [Type { class: Class::Float(F32), bits: 32 }; 2]
            && opcode.modifiers == MMA =>
        {
            opcode.modifiers.clear();
            let targets = items(targets).into_iter().map(|name| builder.register(name, 32));
            let targets = targets.collect::<Result<_, _>>()?;
            let sources = [items(a), items(b), items(c), vec!["-1"]].concat();
            let sources = builder.sources(&sources, &[32; 11])?;
            builder.emit(
                Op::Exchange(Exchange::Multiply(Box::new(move |bits| format.value(bits)))),
                targets,
                sources,
            );
        }
        ("bar" | "barrier", ..) => barrier(builder, opcode, operands)?,
        ("activemask", _, &[target]) => {
            let target = builder.register(target, 32)?;
            builder.emit(Op::ActiveLanes, vec![target], vec![]);
        }
        (_, &[ty, ..], &[target, ref rest @ ..]) => arithmetic(builder, opcode, ty, target, rest)?,
        _ => control(builder, opcode, operands)?,
    }
    if opcode.modifiers.is_empty() { Ok(()) } else { Err(UNKNOWN.into()) }
}

fn control(builder: &mut Builder<'_>, opcode: &mut Opcode<'_>, operands: &[&str]) -> Decoded {
    opcode.take("uni");
    let op = match (opcode.name, operands) {
        ("bra", [label]) => Op::Branch(builder.label(label)?),
        ("ret" | "exit", []) => Op::Exit,
        ("trap", []) => Op::Trap,
        ("griddepcontrol", []) if opcode.take("wait") => Op::WaitForStream,
        ("griddepcontrol", []) if opcode.take("launch_dependents") => return Ok(()),
        ("pmevent", ["0"]) => return Ok(()),
        ("prefetch", [address]) if opcode.take("global") && opcode.take("L2") => {
            return builder.address(address).map(drop);
        }
        ("fence" | "membar", []) => {
            opcode.ignore(&[ORDERS, SCOPES].concat());
            Op::Yield
        }
        _ => return Err(UNKNOWN.into()),
    };
    builder.emit(op, vec![], vec![]);
    Ok(())
}

fn function(opcode: &mut Opcode<'_>, ty: Type) -> Option<Function> {
    let bits = ty.bits;
    match (opcode.name, &opcode.types[..], ty.class) {
        ("mov", [_], _) => Some(integer::copy(bits)),
        ("selp", [_], _) => Some(
            Function::new(bits, [bits, bits, 1], |[a, b, p]| if p == 0 { b } else { a }).bitwise(),
        ),
        ("cvt", &[to, from], _) => convert::convert(opcode, to, from),
        ("cvt", &[to, from, _], _) => convert::pack(opcode, to, from),
        ("dp4a", &[left, right], _) => Some(integer::dot_product(left, right)),
        ("setp", [_], _) => convert::compare(opcode, ty),
        (_, [_], Class::Float(format)) => float::function(opcode, ty, format),
        (_, [_], _) => integer::function(opcode, ty),
        _ => None,
    }
}

fn arithmetic(
    builder: &mut Builder<'_>,
    opcode: &mut Opcode<'_>,
    ty: Type,
    target: &str,
    operands: &[&str],
) -> Decoded {
    match (opcode.name, operands) {
        ("nanosleep", []) => builder.emit(Op::Yield, vec![], vec![]),
        ("mov", [whole]) if target.starts_with('{') => {
            let parts = items(target);
            let width = ty.bits / parts.len() as u32;
            for (part, shift) in parts.into_iter().zip((0..).step_by(width as usize)) {
                let cut = Function::new(width, [ty.bits], move |[a]| a >> shift);
                builder.compute(cut.bitwise(), part, &[whole])?;
            }
        }
        ("mov", [parts]) if parts.starts_with('{') => {
            let half = ty.bits / 2;
            let join = Function::new(ty.bits, [half; 2], move |[low, high]| high << half | low);
            builder.compute(join.bitwise(), target, &items(parts))?;
        }
        ("setp", &[a, b, other]) => {
            let mut joint = Opcode::parse(opcode.take_any(&["and", "or", "xor"]).ok_or(UNKNOWN)?);
            let joint = integer::function(&mut joint, Type { class: Class::Unsigned, bits: 1 })
                .ok_or(UNKNOWN)?;
            let test = function(opcode, ty).ok_or(UNKNOWN)?;
            let (pair, other) =
                (builder.sources(&[a, b], &test.operands)?, builder.source(other, 1)?);
            let (outcome, target) = (builder.temporary(test, pair), builder.register(target, 1)?);
            builder.emit(Op::Compute(joint), vec![target], vec![outcome, other]);
        }
        (name, _)
            if matches!(name, "addc" | "subc" | "madc") || opcode.modifiers.contains(&"cc") =>
        {
            let [result, carry] = integer::with_carry(opcode, ty).ok_or(UNKNOWN)?;
            let mut sources =
                builder.sources(operands, &result.operands[..result.operands.len() - 1])?;
            sources.push(if name.ends_with('c') { builder.carry } else { builder.constant(0) });
            // The target may be a source, so the carry is computed before it, and set after it.
            let carry = opcode.take("cc").then(|| builder.temporary(carry, sources.clone()));
            let target = builder.register(target, ty.bits)?;
            builder.emit(Op::Compute(result), vec![target], sources);
            if let Some(carry) = carry {
                builder.emit(Op::Compute(integer::copy(1)), vec![builder.carry], vec![carry]);
            }
        }
        (name, _) => {
            let mut function = function(opcode, ty).ok_or(UNKNOWN)?;
            if let ("cvt", [source, ..]) = (name, operands) {
                function.result = builder.at_least(target, function.result);
                function.operands[0] = builder.at_least(source, function.operands[0]);
            }
            builder.compute(function, target, operands)?;
        }
    }
    Ok(())
}

/// An access, and the base of its address. A generic address is taken for a global one.
fn access(
    builder: &mut Builder<'_>,
    opcode: &mut Opcode<'_>,
    ty: Type,
    address: &str,
) -> Result<(Access, Reg), String> {
    let (base, offset, own_space) = builder.address(address)?;
    let space = match opcode.take_any(&[
        "global",
        "shared",
        "shared::cta",
        "shared::cluster",
        "local",
        "param",
    ]) {
        Some("shared" | "shared::cta") => Space::Shared,
        Some("shared::cluster") => Space::Cluster,
        Some("local") => Space::Local,
        Some("param") => own_space.unwrap_or(Space::Parameter),
        _ => Space::Global,
    };
    if opcode.take_any(ORDERS).is_some() || matches!(opcode.name, "atom" | "red") {
        builder.emit(Op::Yield, vec![], vec![]);
    }
    opcode.ignore(SCOPES);
    opcode.ignore(HINTS);
    Ok((Access { space, offset, size: ty.bits as usize / 8, is_signed: ty.is_signed() }, base))
}

/// The registers or literals of a vector, or the one of a scalar.
fn elements<'t>(opcode: &mut Opcode<'_>, list: &'t str) -> Result<Vec<&'t str>, String> {
    let elements = items(list);
    match (opcode.take_any(&["v2", "v4"]), elements.len()) {
        (None, 1) | (Some("v2"), 2) | (Some("v4"), 4) => Ok(elements),
        (_, count) => Err(format!("the vector does not have {count} elements")),
    }
}

fn load(
    builder: &mut Builder<'_>,
    opcode: &mut Opcode<'_>,
    ty: Type,
    targets: &str,
    address: &str,
) -> Decoded {
    let (access, base) = access(builder, opcode, ty, address)?;
    let target = |name| builder.register(name, builder.at_least(name, ty.bits));
    let targets = elements(opcode, targets)?.into_iter().map(target).collect::<Result<_, _>>()?;
    builder.emit(Op::Load(access), targets, vec![base]);
    Ok(())
}

fn store(
    builder: &mut Builder<'_>,
    opcode: &mut Opcode<'_>,
    ty: Type,
    address: &str,
    values: &str,
) -> Decoded {
    let (access, base) = access(builder, opcode, ty, address)?;
    let mut sources = vec![base];
    for value in elements(opcode, values)? {
        sources.push(builder.source(value, builder.at_least(value, ty.bits))?);
    }
    builder.emit(Op::Store(access), vec![], sources);
    Ok(())
}

fn atomic(
    builder: &mut Builder<'_>,
    opcode: &mut Opcode<'_>,
    ty: Type,
    target: &str,
    address: &str,
    operands: &[&str],
) -> Decoded {
    let (access, base) = access(builder, opcode, ty, address)?;
    opcode.take("noftz");
    let name = opcode.modifiers.pop().ok_or(UNKNOWN)?;
    let flushes = ty.class == Class::Float(F32) && access.space == Space::Global;
    let mut plain =
        Opcode { name, types: vec![ty], modifiers: if flushes { vec!["ftz"] } else { vec![] } };
    let update = match name {
        "add" | "min" | "max" | "and" | "or" | "xor" => function(&mut plain, ty),
        _ => integer::atomic(name, ty.bits),
    };
    let update = update.ok_or(UNKNOWN)?;
    let sources = [vec![base], builder.sources(operands, &update.operands[1..])?].concat();
    let target = builder.register(target, ty.bits)?;
    builder.emit(Op::Atomic(access, update), vec![target], sources);
    Ok(())
}

fn copy(builder: &mut Builder<'_>, opcode: &mut Opcode<'_>, operands: &[&str]) -> Decoded {
    let number = |text| literal(text).ok_or("no literal");
    let (op, sources) = match *operands {
        [] if opcode.take("commit_group") => (Op::CommitCopies, vec![]),
        [] if opcode.take("wait_all") => (Op::WaitForCopies(0), vec![]),
        [pending] if opcode.take("wait_group") => (Op::WaitForCopies(number(pending)? + 1), vec![]),
        [to, from, size, ref read @ ..] if opcode.take("global") => {
            let ty = Type { class: Class::Unsigned, bits: 8 * number(size)? as u32 };
            let ((access, to), (from, offset, _)) =
                (access(builder, opcode, ty, to)?, builder.address(from)?);
            let read = builder.source(read.first().unwrap_or(&size), 32)?;
            (Op::StartCopy(access, offset), vec![to, from, read])
        }
        _ => return Err(UNKNOWN.into()),
    };
    builder.emit(op, vec![], sources);
    Ok(())
}

fn exchange(
    builder: &mut Builder<'_>,
    opcode: &mut Opcode<'_>,
    ty: Type,
    target: &str,
    operands: &[&str],
) -> Decoded {
    use Exchange::{Fold, Shuffle};
    let exchange = match (opcode.name, opcode.modifiers.pop().ok_or(UNKNOWN)?, ty.is_signed()) {
        ("shfl", "up", _) => {
            Shuffle(|lane, by, _, bound| lane.checked_sub(by).filter(|&from| from >= bound))
        }
        ("shfl", "down", _) => {
            Shuffle(|lane, by, _, bound| Some(lane + by).filter(|&from| from <= bound))
        }
        ("shfl", "bfly", _) => {
            Shuffle(|lane, by, _, bound| Some(lane ^ by).filter(|&from| from <= bound))
        }
        ("shfl", "idx", _) => Shuffle(|lane, at, segment, bound| {
            Some(lane & segment | at & !segment).filter(|&from| from <= bound)
        }),
        ("vote", "all", _) | ("redux", "and", _) => Fold(u64::MAX, |total, x, _, _| total & x),
        ("vote", "any", _) | ("redux", "or", _) => Fold(0, |total, x, _, _| total | x),
        ("vote", "ballot", _) => Fold(0, |total, x, lane, _| total | x << lane),
        ("match", "any", _) => Fold(0, |total, x, lane, own| total | u64::from(x == own) << lane),
        ("redux", "add", _) => Fold(0, |total, x, _, _| total + x),
        ("redux", "xor", _) => Fold(0, |total, x, _, _| total ^ x),
        ("redux", "min", false) => Fold(u64::MAX, |total, x, _, _| total.min(x)),
        ("redux", "max", false) => Fold(0, |total, x, _, _| total.max(x)),
        ("redux", "min", true) => {
            Fold(i32::MAX as u64, |total, x, _, _| (total as i32).min(x as i32) as u64)
        }
        ("redux", "max", true) => {
            Fold(i32::MIN as u64, |total, x, _, _| (total as i32).max(x as i32) as u64)
        }
        _ => return Err(UNKNOWN.into()),
    };
    let (result, widths): (u32, &[u32]) = match opcode.name {
        "shfl" => (32, &[32; 4]),
        "vote" => (ty.bits, &[1, 32]),
        _ => (32, &[ty.bits, 32]),
    };
    let targets =
        target.split('|').zip([result, 1]).map(|(name, bits)| builder.register(name.trim(), bits));
    let (targets, sources) =
        (targets.collect::<Result<_, _>>()?, builder.sources(operands, widths)?);
    builder.emit(Op::Exchange(exchange), targets, sources);
    Ok(())
}

fn barrier(builder: &mut Builder<'_>, opcode: &mut Opcode<'_>, operands: &[&str]) -> Decoded {
    opcode.ignore(&["aligned", "cta", "release", "acquire", "relaxed"]);
    let number = |text| literal(text).ok_or("no literal");
    let (op, targets, sources) = match (&std::mem::take(&mut opcode.modifiers)[..], operands) {
        (["cluster", "arrive"], []) => (Op::ArriveInCluster, vec![], vec![]),
        (["cluster", "wait"], []) => (Op::WaitForCluster, vec![], vec![]),
        (["warp", "sync"], _) => {
            (Op::Exchange(Exchange::Meet), vec![], builder.sources(operands, &[32])?)
        }
        (["sync"], &[id]) => (Op::Barrier(number(id)?, None), vec![], vec![]),
        (&["red", name], &[target, id, predicate]) => {
            let (bits, outcome): (u32, fn(u64, u64) -> u64) = match name {
                "popc" => (32, |holding, _| holding),
                "or" => (1, |holding, _| (holding > 0).into()),
                "and" => (1, |holding, all| (holding == all).into()),
                _ => return Err(UNKNOWN.into()),
            };
            (
                Op::Barrier(number(id)?, Some(outcome)),
                vec![builder.register(target, bits)?],
                vec![builder.source(predicate, 1)?],
            )
        }
        _ => return Err(UNKNOWN.into()),
    };
    builder.emit(op, targets, sources);
    Ok(())
}
