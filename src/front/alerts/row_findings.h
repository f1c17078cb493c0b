#pragma once

#include <string>
#include <string_view>

#include "front/lake/lake.h"
#include "storage/catalog/alerts.h"

namespace ingot {

// Runs an alert's query, with the unpublished rows, and gives a finding for each set of labels. It stops reading a
// result that is too long. Fails with kConflict if the snapshot is too old.
Evaluation FindRows(Lake& lake, const Snapshot& snapshot, const Alert& alert);

// As a label or a detail: valid UTF-8, and not too long. Texts that differ still do.
std::string FieldText(std::string_view text);

}  // namespace ingot
