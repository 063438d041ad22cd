//! cluster-proportional-autoscaler's parameters, as Go's JSON reader and its own checks take them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::corefile::Quoted;
use crate::text::shorten;

/// Each step is a cluster size and the replicas from that size on. The steps are in order of size.
type Steps = Vec<(i64, i64)>;

pub struct Ladder {
    by_nodes: Steps,
    by_cores: Steps,
    pub counts_all_nodes: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub nodes: i64,
    pub cores: f64,
}

impl Ladder {
    pub fn replicas(&self, size: Size) -> i64 {
        // A size below the first step gets the first step's replicas.
        let at = |steps: &Steps, size| {
            steps.get(steps.partition_point(|step| step.0 <= size).saturating_sub(1)).map_or(0, |step| step.1)
        };
        at(&self.by_nodes, size.nodes).max(at(&self.by_cores, size.cores.ceil() as i64))
    }

    pub fn is_always_zero(&self) -> bool {
        self.by_nodes.iter().chain(&self.by_cores).all(|step| step.1 == 0)
    }

    pub fn may_be_zero(&self) -> bool {
        [&self.by_nodes, &self.by_cores]
            .iter()
            .all(|steps| steps.is_empty() || steps.iter().any(|step| step.1 == 0))
    }

    pub fn counts_cores(&self) -> bool {
        !self.by_cores.is_empty()
    }
}

/// The ConfigMap that `--default-params` stands for.
pub fn defaults(flag: &str) -> Result<BTreeMap<String, String>, String> {
    Ok(object(flag)?.into_iter().map(|(mode, value)| (mode, value.to_string())).collect())
}

/// Parses a ConfigMap's entries. Returns `None` for `linear`, which never gives less than one replica.
pub fn read(entries: &[(&str, &str)]) -> Result<Option<Ladder>, String> {
    match entries {
        [("linear", text)] => linear(&object(text)?).map(|()| None),
        [("ladder", text)] => ladder(&object(text)?).map(Some),
        [(mode, _)] => Err(format!("{} is neither `linear` nor `ladder`", Quoted(mode))),
        _ => Err(format!("there are {} entries, and it takes exactly one", entries.len())),
    }
}

fn object(text: &str) -> Result<Map<String, Value>, String> {
    match serde_json::from_str(text) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(Value::Null) => Ok(Map::new()),
        Ok(_) => Err("they are not a JSON object".to_owned()),
        Err(error) => Err(format!("they are not JSON ({})", shorten(error.to_string(), 80))),
    }
}

/// Go matches a field's name in any case, and leaves one that is absent or null at zero.
fn field<T: DeserializeOwned + Default>(
    fields: &Map<String, Value>,
    name: &str,
    form: &str,
) -> Result<T, String> {
    let Some((_, value)) = fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)) else {
        return Ok(T::default());
    };
    Option::deserialize(value).map(Option::unwrap_or_default).map_err(|_| format!("`{name}` is not {form}"))
}

fn linear(fields: &Map<String, Value>) -> Result<(), String> {
    let [cores, nodes] =
        ["coresPerReplica", "nodesPerReplica"].map(|name| field::<f64>(fields, name, "a number"));
    let [min, max] = ["min", "max"].map(|name| field::<i64>(fields, name, "a whole number"));
    let (cores, nodes, min, max) = (cores?, nodes?, min?, max?);
    for name in ["preventSinglePointFailure", "includeUnschedulableNodes"] {
        field::<bool>(fields, name, "true or false")?;
    }
    Err(match () {
        () if min < 0 || cores < 0.0 || nodes < 0.0 => "a number is negative",
        () if max != 0 && max < min.max(1) => "`max` is below `min`",
        () if cores == 0.0 && nodes == 0.0 => "neither `coresPerReplica` nor `nodesPerReplica` is above zero",
        () => return Ok(()),
    }
    .to_owned())
}

fn ladder(fields: &Map<String, Value>) -> Result<Ladder, String> {
    let steps = |name| {
        let lists: Vec<Vec<i64>> = field(fields, name, "a list of pairs of whole numbers")?;
        // Go fills a short pair with zeros, and cuts a long one.
        let at = |list: &[i64], index| list.get(index).copied().unwrap_or(0);
        let mut steps: Steps = lists.iter().map(|list| (at(list, 0), at(list, 1))).collect();
        steps.sort_by_key(|step| step.0);
        if steps.iter().any(|step| step.0 < 0 || step.1 < 0) {
            Err(format!("`{name}` has a negative number"))
        } else {
            Ok(steps)
        }
    };
    Ok(Ladder {
        by_nodes: steps("nodesToReplicas")?,
        by_cores: steps("coresToReplicas")?,
        counts_all_nodes: field(fields, "includeUnschedulableNodes", "true or false")?,
    })
}
