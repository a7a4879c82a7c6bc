"""Every stated limit. docs/limits.md gives them to users, with what happens past each."""

MB = 1024 * 1024

REPLY_BYTES = 64 * MB
# A record must fit the 6 MB reply of a function, escaped once more by the read API.
RECORD_BYTES = 4 * MB
NOTES_BYTES = 64 * 1024
NESTING = 100
# DynamoDB takes 1,024 bytes in a sort key, and some keys put a prefix before the id.
ID_BYTES = 900
PARTS = 1000
HOOK_SECONDS = 30
YAML_BYTES = 1 * MB
YAML_NODES = 50_000
TEMPLATE_STEPS = 1_000_000
NUMBER_DIGITS = 1000
CODE_TABLE_BYTES = 20 * MB
