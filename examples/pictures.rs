//! Draws the layouts that docs/layouts.md shows.
//!
//! `cargo run --example pictures` writes them to docs/img; an argument names another folder.

use std::error::Error;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use tilex::algebra::layout;
use tilex::consts::{U2, U4, U8, U32, U33};
use tilex::layouts::{Blocked, Morton, Padded, Swizzle};
use tilex::picture::{Drawable, Picture};
use tilex::{ColMajor, Ik, Layout, RowMajor, Tile};

fn offsets(layout: &impl Drawable) -> tilex::Result<String> {
    Ok(Picture::new(layout)?.svg_by_offset().to_string())
}

fn banks(layout: &impl Drawable) -> tilex::Result<String> {
    Ok(Picture::new(layout)?.clip(6, 16).svg_by_bank::<f32>().to_string())
}

/// The name of each file, and its SVG.
pub fn pictures() -> tilex::Result<Vec<(String, String)>> {
    let matrix = RowMajor::new((4, 6));
    let (block, pattern) = (layout("(2,2):(2,1)"), layout("(2,3):(3,1)"));
    let pictures = [
        ("row-major", offsets(&matrix)?),
        ("col-major", offsets(&ColMajor::new((4, 6)))?),
        ("flipped", offsets(&matrix.flip(0)?)?),
        ("sliced", offsets(&matrix.slice(1, 1, 3, 2)?)?),
        ("permuted", offsets(&matrix.permute([1, 0])?)?),
        ("windows", offsets(&RowMajor::new((6,)).windows(0, 3, 1)?)?),
        ("blocked", offsets(&Blocked::<U8, U8, U2, U4>::new())?),
        ("morton", offsets(&Morton::<U8, U8>::new())?),
        ("banks-dense", banks(&Tile::<(U32, U32), Ik>::new())?),
        ("banks-padded", banks(&Padded::<U32, U32, U33>::new())?),
        ("banks-swizzled", banks(&Tile::<(U32, U32), Swizzle<5, 0, 5>>::new())?),
        ("divided", offsets(&layout("(4,6):(6,1)").zipped_divide(&[layout("2:1"); 2])?)?),
        ("blocked-product", offsets(&block.blocked_product(&pattern)?)?),
        ("raked-product", offsets(&block.raked_product(&pattern)?)?),
    ];
    Ok(pictures.map(|(name, svg)| (format!("layout-{name}.svg"), svg)).into())
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let folder = match (arguments.next(), arguments.next()) {
        (None, _) => PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/img")),
        (Some(folder), None) if !folder.to_string_lossy().starts_with('-') => folder.into(),
        _ => return Err("usage: pictures [FOLDER]".into()),
    };
    let failed = |error| format!("cannot write to {}: {error}", folder.display());
    fs::create_dir_all(&folder).map_err(failed)?;
    let pictures = pictures()?;
    for (name, svg) in &pictures {
        fs::write(folder.join(name), svg).map_err(failed)?;
    }
    println!("wrote {} pictures to {}", pictures.len(), folder.display());
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
