openapi: 3.1.0
info:
  title: syncline read API
  version: 0.2.0
  description: >-
    The mirror's records and its change feed, read-only. Numbers in `data` keep every digit,
    so parse them as decimals.
servers:
  - url: "{endpoint}"
    variables:
      endpoint: {default: "https://api.example.com", description: The stack output ApiUrl.}
security:
  - iam: []

paths:
  /strategies/{strategy}/records:
    get:
      operationId: listRecords
      summary: Live records, a page at a time
      parameters:
        - $ref: "#/components/parameters/strategy"
        - name: number
          in: query
          description: Only the records with this business key. There may be several.
          schema: {type: string, minLength: 1}
        - name: where
          in: query
          style: form
          explode: true
          description: >-
            Only the records with these values, each given as `where.PATH=VALUE`. The paths must be
            exactly those of one of the mirror's indexes. It does not go with `number`.
          schema:
            type: object
            propertyNames: {pattern: "^where\\."}
            additionalProperties: {type: string, minLength: 1}
        - name: id
          in: query
          description: >-
            Only the record with this id, for an id that a path cannot carry.
            It goes with no other parameter.
          schema: {type: string, minLength: 1}
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: A page. It may be short, or empty, and still not be the last.
          content:
            application/json:
              schema:
                type: object
                required: [records, cursor]
                additionalProperties: false
                properties:
                  records:
                    type: array
                    items: {$ref: "#/components/schemas/Live", unevaluatedProperties: false}
                  cursor:
                    type: [string, "null"]
                    description: Gives the next page. Null on the last.
        "400": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error"}

  /strategies/{strategy}/records/{id}:
    get:
      operationId: getRecord
      summary: One record, live or deleted
      parameters:
        - $ref: "#/components/parameters/strategy"
        - name: id
          in: path
          required: true
          description: The source's id. For one with a slash or a question mark, use `records?id=`.
          schema: {type: string}
      responses:
        "200":
          description: The record. A deleted one has only `id` and `deleted`.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Record", unevaluatedProperties: false}
        "400": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error"}

  /strategies/{strategy}/changes:
    get:
      operationId: listChanges
      summary: The change feed
      description: >-
        Each change shows its record as it is now. An id may come more than once.
        With no cursor, the feed starts at the mirror's first record.
      parameters:
        - $ref: "#/components/parameters/strategy"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The changes after the cursor, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [changes, cursor, more]
                additionalProperties: false
                properties:
                  changes:
                    type: array
                    items:
                      $ref: "#/components/schemas/Record"
                      required: [cursor]
                      unevaluatedProperties: false
                      properties:
                        cursor: {type: string, description: Goes on after this change.}
                  cursor:
                    type: string
                    description: Goes on after this page, even an empty one. It never expires.
                  more: {type: boolean, description: Whether further changes are waiting.}
        "400": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    iam:
      type: apiKey
      name: Authorization
      in: header
      description: AWS Signature Version 4, for the service execute-api.
      x-amazon-apigateway-authtype: awsSigv4

  parameters:
    strategy:
      name: strategy
      in: path
      required: true
      description: A strategy that has a source of its own.
      schema: {type: string}
    cursor:
      name: cursor
      in: query
      description: From an earlier reply of the same route and strategy. Empty means the start.
      schema: {type: string}
    limit:
      name: limit
      in: query
      description: The most to return. A page also ends at 1 MB.
      schema: {type: integer, minimum: 1, maximum: 1000, default: 100}

  schemas:
    Record:
      oneOf:
        - $ref: "#/components/schemas/Live"
        - $ref: "#/components/schemas/Deleted"
    Live:
      type: object
      required: [id, deleted, number, data, notes]
      properties:
        id: {type: string}
        deleted: {const: false}
        number: {type: [string, "null"], description: The business key.}
        data: {type: object, description: Every field as the source and its hooks gave it.}
        notes: {type: object, description: What hooks have written onto the record.}
    Deleted:
      type: object
      required: [id, deleted]
      properties:
        id: {type: string}
        deleted: {const: true}

  responses:
    Error:
      description: The cause, and the next step.
      content:
        application/json:
          schema:
            type: object
            required: [error, message]
            additionalProperties: false
            properties:
              error:
                enum:
                  - bad_cursor
                  - bad_limit
                  - bad_parameter
                  - not_indexed
                  - no_own_mirror
                  - unknown_record
                  - unknown_route
                  - unknown_strategy
                  - unavailable
              message: {type: string}
    Forbidden:
      description: From API Gateway. The request is not signed, or no policy allows this strategy.
