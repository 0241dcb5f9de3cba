"""The suite, without the tests that assume what skep lacks and that no requirement turns off."""

from sqlalchemy.testing import suite
from sqlalchemy.testing.suite import *

NOT_APPLICABLE = {
    # No column numbers itself.
    suite.InsertBehaviorTest: [
        "test_no_results_for_non_returning_insert",
        "test_insert_from_select_autoinc",
        "test_autoclose_on_insert_implicit_returning",
    ],
    # There is one isolation level.
    suite.IsolationLevelTest: ["test_dialect_user_setting_is_restored"],
    # Indexes are not kept.
    suite.LongNameBlowoutTest: ["test_long_convention_name"],
    suite.ComponentReflectionTest: ["test_get_temp_table_indexes"],
    # Names have no case.
    suite.NameDenormalizeTest: ["test_cols_driver_cols"],
}

for test_class, names in NOT_APPLICABLE.items():
    for name in names:
        delattr(test_class, name)
del test_class
