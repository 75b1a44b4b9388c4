from tflc.converter.ops import foreign, state, tables

CASES = []

# In test_state.py, which checks that it has a case for each formula; test_tables.py; and test_foreign_ops.py.
TESTED_ELSEWHERE = [
    *("VarHandleOp", "ReadVariableOp", "AssignVariableOp", "VarIsInitializedOp", "DisableCopyOnRead"),
    *(record.short_name for record in (*state.FORMULAS, *tables.TABLES)),
    *("LookupTableFindV2", "LookupTableSizeV2", "LookupTableImportV2"),
    *("InitializeTableV2", "InitializeTableFromTextFileV2", foreign.DETECTION),
]
