"""The same job for dlt: its REST client, an incremental cursor, and a merge into a database.

dlt_pipeline.py load|versions URL TOKEN PAGE_SIZE duckdb|postgres
"""

import json
import sys

import dlt
from dlt.sources.helpers.rest_client import RESTClient
from dlt.sources.helpers.rest_client.auth import APIKeyAuth
from dlt.sources.helpers.rest_client.paginators import OffsetPaginator

action, url, token, page_size, destination = *sys.argv[1:4], int(sys.argv[4]), sys.argv[5]


class Pages(OffsetPaginator):
    """Qiqiao takes a page number, but its total counts rows."""

    def init_request(self, request):
        self.update_request(request)

    def update_request(self, request):
        request.params |= {"page": self.current_value // page_size + 1, "pageSize": page_size}


@dlt.resource(primary_key="id", write_disposition="merge")
def customers(modified=dlt.sources.incremental("lastModifyDate", initial_value=0)):  # noqa: B008
    client = RESTClient(
        url,
        auth=APIKeyAuth(name="X-Auth0-Token", api_key=token),
        paginator=Pages(page_size, total_path="data.total"),
        data_selector="data.list",
    )
    params = {"startTime": modified.start_value, "orderField": "createDate", "isAsc": "true"}
    yield from client.paginate("open/applications/crm/forms/customers", params=params)


pipeline = dlt.pipeline("bench", destination=destination, dataset_name="mirror")
if action == "load":
    pipeline.run(customers)
else:
    with pipeline.sql_client() as database:
        print(json.dumps(dict(database.execute_sql("SELECT id, version FROM customers"))))
