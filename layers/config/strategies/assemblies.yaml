# yaml-language-server: $schema=../../../schemas/strategy.schema.json
# Mirrors assembly orders from a REST API, each split into its product and its materials.
type: QUERY_ONLY
enabled: false  # the schedule skips it; `syncline pull assemblies` still runs it
sequence: B
schedule: "*/30 * * * *"
source:  # it has no window, so each pull reads the whole list
  connection: shop
  api: GET /assemblies
  id: id
  number: code
  records: result.data
  success: "{{ response.code == 200 }}"
  paging: {page: pageNo, size: pageSize, first: 1, total: result.total}
hooks:
  AfterSourceInvoke: [AssemblySplit]
