//! A token for each request, drawn from its logits with a temperature and a nucleus.

use tilex::{Device, Order, Result, Value, indices};

use super::Size;
use crate::job::{Floats, Job, job};
use crate::random::Distribution::{Normal, Uniform};

const VOCABULARY: usize = 128_256;
const TEMPERATURE: f32 = 0.8;
const TOP_K: usize = 50;
const TOP_P: f32 = 0.9;
/// How far rounding may move a running sum, as a share of the total. Each token of a nucleus weighs more.
const NEAR_TIE: f64 = 2e-6;

pub fn all(size: Size) -> Result<Vec<Job>> {
    Ok(vec![top_k("sample_top_k", size(64))?, top_p("sample_top_p", size(64))?])
}

/// The nucleus is that of the best `TOP_K` tokens.
pub fn top_k(name: &str, requests: usize) -> Result<Job> {
    let job = job!(
        name,
        (logits: f32 = Floats([requests, VOCABULARY], Normal), draw: f32 = Floats([requests, 1], Uniform))
            -> (token: i32 = [requests], top: f32 = [requests, TOP_K], best: i32 = [requests, TOP_K]),
        |dev| {
            let (mut top, mut best) = (top, best);
            let destinations = (top.reborrow(), best.reborrow());
            dev.sort_by_key((logits, indices((VOCABULARY,))), 1, Order::Descending, destinations)?;
            dev.map_axes((top.as_view(), best.as_view().table(), draw, token), [1], |(logit, best, draw, token)| {
                let p = (logit / TEMPERATURE).softmax();
                let running = p.exclusive_cumsum().lt(TOP_P).select(p, 0.0).cumsum();
                token.set(best.at((Value::position(0), running.le(draw * running.max()).count())));
            })
        },
    );
    Ok(judged(job.exact(), requests, |logits| {
        let mut tokens: Vec<usize> = (0..logits.len()).collect();
        tokens.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
        tokens[..TOP_K].to_vec()
    }))
}

pub fn top_p(name: &str, requests: usize) -> Result<Job> {
    let job = job!(
        name,
        (logits: f32 = Floats([requests, VOCABULARY], Normal), draw: f32 = Floats([requests, 1], Uniform))
            -> (token: i32 = [requests]),
        |dev| dev.map_axes((logits, draw, token), [1], |(logit, draw, token)| {
            let p = (logit / TEMPERATURE).softmax();
            let running = p.ge(p.nucleus(TOP_P)).select(p, 0.0).cumsum();
            token.set(running.le(draw * running.max()).count());
        }),
    );
    Ok(judged(job, requests, |logits| (0..logits.len()).collect()))
}

/// Checks the first output's tokens in `f64`. `candidates` lists a request's tokens in the order of the running sum.
fn judged(mut job: Job, requests: usize, candidates: fn(&[f32]) -> Vec<usize>) -> Job {
    job.outputs[0].judge = Some(Box::new(move |inputs, tokens| {
        let [logits, draws, tokens] =
            [inputs[0], inputs[1], tokens].map(|bytes| bytes.as_chunks().0);
        (0..requests).find_map(|request| {
            let logits = &logits[request * VOCABULARY..][..VOCABULARY];
            let logits: Vec<f32> = logits.iter().copied().map(f32::from_ne_bytes).collect();
            let (draw, token) =
                (f32::from_ne_bytes(draws[request]), i32::from_ne_bytes(tokens[request]));
            let candidates = candidates(&logits);
            let weight = |&token: &usize| (f64::from(logits[token]) / f64::from(TEMPERATURE)).exp();
            let weights: Vec<f64> = candidates.iter().map(weight).collect();
            let place = candidates.iter().position(|&candidate| candidate as i32 == token);
            let is_right = place.is_some_and(|place| may_pick(&weights, draw.into(), place));
            (!is_right).then(|| {
                format!("request {request} has token {token}, which a draw of {draw} cannot pick")
            })
        })
    }));
    job
}

/// Whether `draw` picks `place`, if each near tie may go either way: at the edge of the nucleus, and in the running sum.
fn may_pick(weights: &[f64], draw: f64, place: usize) -> bool {
    let total: f64 = weights.iter().sum();
    let (wanted, error) = (f64::from(TOP_P) * total, NEAR_TIE * total);
    let mut falling: Vec<usize> = (0..weights.len()).collect();
    falling.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    let fewest_holding = |mass: f64| {
        let mut held = 0.0;
        1 + falling
            .iter()
            .map(|&other| {
                held += weights[other];
                held
            })
            .take_while(|&held| held < mass)
            .count()
    };
    // Weights that are nearly equal may round to the same `f32`, and are then kept together.
    let least_weight = weights[falling[fewest_holding(wanted + error) - 1]] * (1.0 - NEAR_TIE);
    let most_kept = falling.partition_point(|&other| weights[other] >= least_weight);
    (fewest_holding(wanted - error)..=most_kept).any(|count| {
        let kept = &falling[..count];
        let kept_before = |end: usize| {
            kept.iter().filter(|&&other| other < end).map(|&other| weights[other]).sum::<f64>()
        };
        let into_token = draw * kept_before(weights.len()) - kept_before(place);
        kept.contains(&place) && (-error..=weights[place] + error).contains(&into_token)
    })
}
