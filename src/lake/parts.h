#pragma once

#include <memory>

#include "base/ids.h"
#include "base/reporter.h"
#include "query/engine.h"
#include "writer/run.h"

namespace ingot {

// When a command runs the tasks that its commits fire.
enum class TaskTiming { kEnd, kEach, kNone };

// The parts of one open lake, wired together.
struct LakeParts {
  // `clock` and `reporter` must outlive it.
  LakeParts(std::unique_ptr<ObjectStore> objects, std::unique_ptr<Database> database, const Clock& clock, uint64_t seed,
            EngineOptions engine_options, Reporter& reporter)
      : store(std::move(objects)),
        catalog(std::move(database)),
        ids(clock, seed),
        engine(catalog, *store, fresh, engine_options),
        reporter(reporter) {}

  RunServices services() { return {catalog, *store, ids, fresh}; }

  std::unique_ptr<ObjectStore> store;
  Catalog catalog;
  IdSource ids;
  FreshSegmentSlot fresh;
  Engine engine;
  Reporter& reporter;
};

}  // namespace ingot
