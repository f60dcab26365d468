-- Format 1 of registry.db. Once released, this file never changes: add a migration to open.c.

CREATE TABLE catalog (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    digest INTEGER -- of the text that builtin was loaded from
);
INSERT INTO catalog (id, name) VALUES (1, 'builtin'), (2, 'user');

CREATE TABLE record (
    id INTEGER PRIMARY KEY, -- in order of registration
    catalog_id INTEGER NOT NULL REFERENCES catalog ON DELETE CASCADE,
    op_name TEXT NOT NULL,
    imply_type TEXT NOT NULL,
    processor TEXT NOT NULL,
    op_pattern TEXT NOT NULL,
    dynamic_shape INTEGER NOT NULL,
    dynamic_compile_static INTEGER NOT NULL,
    dynamic_rank_support INTEGER NOT NULL,
    is_dynamic_format INTEGER NOT NULL,
    need_check_supported INTEGER NOT NULL,
    reshape_type TEXT NOT NULL,
    unknown_shape_formats TEXT NOT NULL, -- a JSON array, as are the next two
    input_to_attr_index TEXT NOT NULL,
    real_input_index TEXT NOT NULL,
    kernel_name TEXT NOT NULL,
    binfile_name TEXT NOT NULL,
    compute_cost INTEGER NOT NULL,
    async_flag INTEGER NOT NULL,
    partial_flag INTEGER NOT NULL,
    fusion_type TEXT NOT NULL,
    compute TEXT NOT NULL, -- the expression of an operator that a user defined
    extra TEXT, -- a JSON object of all other keys
    name_key TEXT NOT NULL, -- op_name in lower case, without underscores
    n_rows INTEGER NOT NULL,
    runnable INTEGER NOT NULL, -- whether this opkiln has a kernel for it
    digest INTEGER NOT NULL, -- XXH3 of its canonical text
    UNIQUE (catalog_id, op_name, imply_type, processor, op_pattern, dynamic_shape,
            dynamic_compile_static)
);
CREATE INDEX record_by_name ON record (catalog_id, name_key);
CREATE INDEX record_in_order ON record (catalog_id);

CREATE TABLE definition (
    record_id INTEGER PRIMARY KEY REFERENCES record ON DELETE CASCADE,
    canonical TEXT NOT NULL, -- the TBERegOp object, as MindSpore 1.8 spells it
    original TEXT -- as it was imported, where that differs
);

CREATE TABLE operand (
    record_id INTEGER NOT NULL REFERENCES record ON DELETE CASCADE,
    position INTEGER NOT NULL, -- from 0: the inputs, then the outputs
    is_output INTEGER NOT NULL,
    "index" INTEGER NOT NULL,
    name TEXT NOT NULL,
    param_type TEXT NOT NULL,
    need_compile INTEGER NOT NULL,
    shape TEXT NOT NULL,
    reshape_type TEXT NOT NULL,
    value_depend TEXT NOT NULL,
    extra TEXT,
    PRIMARY KEY (record_id, position)
) WITHOUT ROWID;

CREATE TABLE attr (
    record_id INTEGER NOT NULL REFERENCES record ON DELETE CASCADE,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    type TEXT NOT NULL,
    param_type TEXT NOT NULL,
    value TEXT NOT NULL, -- 'all', or the allowed values with commas between them
    default_value TEXT NOT NULL,
    extra TEXT,
    PRIMARY KEY (record_id, position)
) WITHOUT ROWID;

-- dtype_format
CREATE TABLE cell (
    record_id INTEGER NOT NULL REFERENCES record ON DELETE CASCADE,
    row INTEGER NOT NULL, -- from 0
    position INTEGER NOT NULL, -- the operand's
    dtype TEXT NOT NULL,
    format TEXT NOT NULL,
    kind TEXT, -- 'tuple' or 'list'; NULL for a tensor
    PRIMARY KEY (record_id, row, position)
) WITHOUT ROWID;

-- For people: each cell, with the names that go with it.
CREATE VIEW support AS
SELECT catalog.name AS catalog, op_name, imply_type, op_pattern, dynamic_shape,
       record.id AS record_id, row, operand.name AS operand, is_output, dtype, format
FROM catalog
JOIN record ON catalog_id = catalog.id
JOIN cell ON cell.record_id = record.id
JOIN operand ON operand.record_id = record.id AND operand.position = cell.position;

PRAGMA user_version = 1;
