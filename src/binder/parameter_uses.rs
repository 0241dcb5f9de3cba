//! What binding a statement shows of how it uses its parameters.

use crate::types::DataType;

#[derive(Debug, Default)]
pub struct ParameterUses {
    /// Each mention of a parameter, with the type of the column that it is stored in as it is.
    pub(super) mentions: Vec<(usize, Option<DataType>)>,
    /// `Some` for an INSERT that can take many rows of parameters at once. The rows must agree on
    /// these parameters, which are those of its PARTITION clause.
    pub shared_by_rows: Option<Vec<usize>>,
}

impl ParameterUses {
    /// The type that the parameter is stored as, if that is all that is done with it.
    pub fn stored_type(&self, parameter: usize) -> Option<&DataType> {
        let mut types = self.mentions.iter().filter(|(index, _)| *index == parameter);
        let (_, first) = types.next()?;
        first.as_ref().filter(|_| types.all(|(_, other)| other == first))
    }

    pub(super) fn mentioned(&self) -> Vec<usize> {
        self.mentions.iter().map(|(index, _)| *index).collect()
    }
}
