AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: syncline mirrors records out of business systems and delivers them exactly once.

Parameters:
  Environment:
    Type: String
    Default: test
    Description: The file in layers/config/environments/ that gives env.X its values.
  Schedule:
    Type: String
    Default: ENABLED
    AllowedValues: [ENABLED, DISABLED]
    Description: While it is DISABLED, only what is started by hand runs.
  AlarmEmail:
    Type: String
    Default: ""
    Description: Optional. An address to subscribe to the alarms.
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Optional. Private subnets with a NAT gateway, for a VPC or an IP allow-list.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Needed with SubnetIds.
  ConsumerStrategies:
    Type: String
    Default: "*"
    AllowedPattern: "[A-Za-z0-9_.*-]+(,[A-Za-z0-9_.*-]+){0,4}"
    ConstraintDescription: >-
      Write * or up to five names, with commas and no spaces between them. IAM takes only ASCII
      names, so a strategy with a Chinese name is covered only by *.
    Description: The strategies that the consumer policy may read, such as customers,orders.
  MemorySize:
    Type: Number
    Default: 1024
    MinValue: 256
    MaxValue: 10240
    Description: In MB, for the stage functions and the ops function.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [7, 14, 30, 60, 90, 180, 365, 731]
    Description: How long logs are kept.
  CreateDashboard:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: An account's first three dashboards are free, and each further one is billed.

Conditions:
  IsScheduled: !Equals [!Ref Schedule, ENABLED]
  HasEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  HasDashboard: !Equals [!Ref CreateDashboard, "true"]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [x86_64]
    Timeout: 900
    MemorySize: !Ref MemorySize
    Environment:
      Variables:
        SYNCLINE_STACK: !Ref AWS::StackName
        SYNCLINE_ENVIRONMENT: !Ref Environment
        SYNCLINE_SCHEDULE: !Ref Schedule
        SYNCLINE_MIRROR_TABLE: !Ref MirrorTable
        SYNCLINE_STATE_TABLE: !Ref StateTable
        SYNCLINE_JOBS_TABLE: !Ref JobsTable
        SYNCLINE_BUCKET: !Ref Bucket
        SYNCLINE_SECRET: !Ref Secret

Resources:
  # Storage. It outlives the stack, unless the stack's creation fails.

  MirrorTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  StateTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  JobsTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: slot, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      # The queue. A local index, because only those can be read consistently.
      LocalSecondaryIndexes:
        - IndexName: by-slot
          KeySchema:
            - {AttributeName: pk, KeyType: HASH}
            - {AttributeName: slot, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  # Bodies that are too big for an item, under mirror/, jobs/, state/ and scratch/.
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          - {Id: scratch, Status: Enabled, Prefix: scratch/, ExpirationInDays: 35}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  # It has no value here, so that no deployment can overwrite the one that you put in.
  Secret:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: One JSON object, whose keys are the X of secret.X in syncline's configuration.

  # Layers. They merge in /opt/python, so the configuration and the hooks each get a folder there.

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: x86_64}  # to add bytecode
    Properties:
      LayerName: !Sub ${AWS::StackName}-core
      ContentUri: layers/core/
      CompatibleRuntimes: [python3.13]
      RetentionPolicy: Delete

  ConfigLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: python3.13
      BuildArchitecture: x86_64
      BuildProperties: {ParentPackageMode: explicit, ParentPackages: syncline_config}
    Properties:
      LayerName: !Sub ${AWS::StackName}-config
      ContentUri: layers/config/
      CompatibleRuntimes: [python3.13]
      RetentionPolicy: Retain

  HooksLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: python3.13
      BuildArchitecture: x86_64
      BuildProperties: {ParentPackageMode: explicit, ParentPackages: syncline_hooks}
    Properties:
      LayerName: !Sub ${AWS::StackName}-hooks
      ContentUri: hooks/
      CompatibleRuntimes: [python3.13]
      RetentionPolicy: Retain

  # Functions. Cron in a rule cannot say 8-23 in Shanghai, so each stage looks every minute.

  PullFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-pull
      Description: Reads what is new in each source into the mirror.
      CodeUri: functions/pull/
      Handler: pull.handler
      Role: !GetAtt PullRole.Arn
      LoggingConfig: {LogGroup: !Ref PullLogs}
      Layers: [!Ref HooksLayer, !Ref ConfigLayer, !Ref CoreLayer]
      VpcConfig: !If
        - InVpc
        - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
        - !Ref AWS::NoValue
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Environment:
        Variables:
          SYNCLINE_PULL_FUNCTION: !Sub ${AWS::StackName}-pull
          SYNCLINE_RECONCILE_FUNCTION: !Ref ReconcileFunction
          SYNCLINE_GENERATE_FUNCTION: !Ref GenerateFunction
      Events:
        Tick:
          Type: Schedule
          Properties:
            Schedule: cron(* * * * ? *)
            State: !Ref Schedule
            RetryPolicy: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}

  PullLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-pull
      RetentionInDays: !Ref LogRetentionDays

  PullRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns: !If
        - InVpc
        - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"]
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: pull
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt PullLogs.Arn
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:BatchWriteItem
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                  - dynamodb:Query
                Resource: [!GetAtt MirrorTable.Arn, !GetAtt StateTable.Arn]
              - Effect: Allow
                Action: [dynamodb:Scan, dynamodb:UpdateItem]
                Resource: !GetAtt StateTable.Arn
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt JobsTable.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource:
                  - !Sub ${Bucket.Arn}/mirror/*
                  - !Sub ${Bucket.Arn}/state/*
                  - !Sub ${Bucket.Arn}/scratch/*
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub ${Bucket.Arn}/jobs/*
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref Secret
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-pull
                  - !GetAtt ReconcileFunction.Arn
                  - !GetAtt GenerateFunction.Arn

  ReconcileFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-reconcile
      Description: Reads each source again, for deletes and for edits that its window hides.
      CodeUri: functions/reconcile/
      Handler: reconcile.handler
      Role: !GetAtt ReconcileRole.Arn
      LoggingConfig: {LogGroup: !Ref ReconcileLogs}
      Layers: [!Ref HooksLayer, !Ref ConfigLayer, !Ref CoreLayer]
      VpcConfig: !If
        - InVpc
        - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
        - !Ref AWS::NoValue
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Environment:
        Variables:
          SYNCLINE_RECONCILE_FUNCTION: !Sub ${AWS::StackName}-reconcile
          SYNCLINE_GENERATE_FUNCTION: !Ref GenerateFunction
      Events:
        Tick:
          Type: Schedule
          Properties:
            Schedule: cron(* * * * ? *)
            State: !Ref Schedule
            RetryPolicy: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}

  ReconcileLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-reconcile
      RetentionInDays: !Ref LogRetentionDays

  ReconcileRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns: !If
        - InVpc
        - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"]
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: reconcile
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ReconcileLogs.Arn
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:BatchWriteItem
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                  - dynamodb:Query
                Resource: [!GetAtt MirrorTable.Arn, !GetAtt StateTable.Arn]
              - Effect: Allow
                Action: [dynamodb:Scan, dynamodb:UpdateItem]
                Resource: !GetAtt StateTable.Arn
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt JobsTable.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource:
                  - !Sub ${Bucket.Arn}/mirror/*
                  - !Sub ${Bucket.Arn}/state/*
                  - !Sub ${Bucket.Arn}/scratch/*
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub ${Bucket.Arn}/jobs/*
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref Secret
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-reconcile
                  - !GetAtt GenerateFunction.Arn

  GenerateFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-generate
      Description: Builds jobs from changed records.
      CodeUri: functions/generate/
      Handler: generate.handler
      Role: !GetAtt GenerateRole.Arn
      LoggingConfig: {LogGroup: !Ref GenerateLogs}
      Layers: [!Ref HooksLayer, !Ref ConfigLayer, !Ref CoreLayer]
      VpcConfig: !If
        - InVpc
        - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
        - !Ref AWS::NoValue
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Environment:
        Variables:
          SYNCLINE_GENERATE_FUNCTION: !Sub ${AWS::StackName}-generate
          SYNCLINE_DELIVER_FUNCTION: !Ref DeliverFunction
      Events:
        Tick:
          Type: Schedule
          Properties:
            Schedule: cron(* * * * ? *)
            State: !Ref Schedule
            RetryPolicy: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}

  GenerateLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-generate
      RetentionInDays: !Ref LogRetentionDays

  GenerateRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns: !If
        - InVpc
        - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"]
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: generate
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt GenerateLogs.Arn
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
                Resource: [!GetAtt MirrorTable.Arn, !GetAtt StateTable.Arn, !GetAtt JobsTable.Arn]
              - Effect: Allow
                Action: [dynamodb:Scan, dynamodb:UpdateItem]
                Resource: !GetAtt StateTable.Arn
              - Effect: Allow
                Action: dynamodb:BatchWriteItem
                Resource: [!GetAtt MirrorTable.Arn, !GetAtt StateTable.Arn, !GetAtt JobsTable.Arn]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${JobsTable.Arn}/index/by-slot
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource:
                  - !Sub ${Bucket.Arn}/mirror/*
                  - !Sub ${Bucket.Arn}/state/*
                  - !Sub ${Bucket.Arn}/jobs/*
                  - !Sub ${Bucket.Arn}/scratch/*
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref Secret
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-generate
                  - !GetAtt DeliverFunction.Arn

  DeliverFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-deliver
      Description: Sends jobs to their targets, and runs deferred hook work.
      CodeUri: functions/deliver/
      Handler: deliver.handler
      Role: !GetAtt DeliverRole.Arn
      LoggingConfig: {LogGroup: !Ref DeliverLogs}
      Layers: [!Ref HooksLayer, !Ref ConfigLayer, !Ref CoreLayer]
      VpcConfig: !If
        - InVpc
        - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
        - !Ref AWS::NoValue
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Environment:
        Variables:
          SYNCLINE_DELIVER_FUNCTION: !Sub ${AWS::StackName}-deliver
      Events:
        Tick:
          Type: Schedule
          Properties:
            Schedule: cron(* * * * ? *)
            State: !Ref Schedule
            RetryPolicy: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}

  DeliverLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-deliver
      RetentionInDays: !Ref LogRetentionDays

  DeliverRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns: !If
        - InVpc
        - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"]
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: deliver
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt DeliverLogs.Arn
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
                Resource: [!GetAtt MirrorTable.Arn, !GetAtt StateTable.Arn, !GetAtt JobsTable.Arn]
              - Effect: Allow
                Action: [dynamodb:Scan, dynamodb:UpdateItem]
                Resource: !GetAtt StateTable.Arn
              - Effect: Allow
                Action: [dynamodb:BatchWriteItem, dynamodb:DeleteItem]
                Resource: !GetAtt JobsTable.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${JobsTable.Arn}/index/by-slot
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource:
                  - !Sub ${Bucket.Arn}/mirror/*
                  - !Sub ${Bucket.Arn}/state/*
                  - !Sub ${Bucket.Arn}/jobs/*
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub ${Bucket.Arn}/scratch/*
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref Secret
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-deliver

  OpsFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-ops
      Description: Runs operators' commands and the health check.
      CodeUri: functions/ops/
      Handler: ops.handler
      Role: !GetAtt OpsRole.Arn
      LoggingConfig: {LogGroup: !Ref OpsLogs}
      Layers: [!Ref HooksLayer, !Ref ConfigLayer, !Ref CoreLayer]
      VpcConfig: !If
        - InVpc
        - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
        - !Ref AWS::NoValue
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Events:
        Health:
          Type: Schedule
          Properties:
            Schedule: cron(0/5 * * * ? *)
            State: !Ref Schedule
            RetryPolicy: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}

  OpsLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-ops
      RetentionInDays: !Ref LogRetentionDays

  OpsRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns: !If
        - InVpc
        - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"]
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: ops
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt OpsLogs.Arn
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:BatchWriteItem
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                  - dynamodb:Query
                Resource: [!GetAtt MirrorTable.Arn, !GetAtt StateTable.Arn, !GetAtt JobsTable.Arn]
              - Effect: Allow
                Action: [dynamodb:Scan, dynamodb:UpdateItem]
                Resource: !GetAtt StateTable.Arn
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt JobsTable.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${JobsTable.Arn}/index/by-slot
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource:
                  - !Sub ${Bucket.Arn}/mirror/*
                  - !Sub ${Bucket.Arn}/state/*
                  - !Sub ${Bucket.Arn}/jobs/*
                  - !Sub ${Bucket.Arn}/scratch/*
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref Secret

  ApiFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-api
      Description: Serves the mirror to downstream systems.
      CodeUri: functions/api/
      Handler: api.handler
      Role: !GetAtt ApiRole.Arn
      LoggingConfig: {LogGroup: !Ref ApiLogs}
      Layers: [!Ref ConfigLayer, !Ref CoreLayer]
      Timeout: 29
      MemorySize: 512
      Events:
        Records:
          Type: HttpApi
          Properties: {ApiId: !Ref ReadApi, Method: GET, Path: "/strategies/{strategy}/records"}
        Record:
          Type: HttpApi
          Properties: {ApiId: !Ref ReadApi, Method: GET, Path: "/strategies/{strategy}/records/{id}"}
        Changes:
          Type: HttpApi
          Properties: {ApiId: !Ref ReadApi, Method: GET, Path: "/strategies/{strategy}/changes"}

  ApiLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-api
      RetentionInDays: !Ref LogRetentionDays

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ApiLogs.Arn
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:GetItem, dynamodb:Query]
                Resource: !GetAtt MirrorTable.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub ${Bucket.Arn}/mirror/*

  # The read API

  ReadApi:
    Type: AWS::Serverless::HttpApi
    Properties:
      Auth: {EnableIamAuthorizer: true, DefaultAuthorizer: AWS_IAM}

  ConsumerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Attach it to a downstream system's role, to let that system call the read API.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            # CloudFormation cannot loop over a list, so a short one is repeated to fill five places.
            Resource:
              - !Sub
                - arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ReadApi}/$default/GET/strategies/${Name}/*
                - Name: !Select [0, !Split [",", !Sub "${ConsumerStrategies}"]]
              - !Sub
                - arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ReadApi}/$default/GET/strategies/${Name}/*
                - Name: !Select [1, !Split [",", !Sub "${ConsumerStrategies},${ConsumerStrategies}"]]
              - !Sub
                - arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ReadApi}/$default/GET/strategies/${Name}/*
                - Name: !Select [2, !Split [",", !Sub "${ConsumerStrategies},${ConsumerStrategies},${ConsumerStrategies}"]]
              - !Sub
                - arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ReadApi}/$default/GET/strategies/${Name}/*
                - Name: !Select [3, !Split [",", !Sub "${ConsumerStrategies},${ConsumerStrategies},${ConsumerStrategies},${ConsumerStrategies}"]]
              - !Sub
                - arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ReadApi}/$default/GET/strategies/${Name}/*
                - Name: !Select [4, !Split [",", !Sub "${ConsumerStrategies},${ConsumerStrategies},${ConsumerStrategies},${ConsumerStrategies},${ConsumerStrategies}"]]

  # Monitoring. docs/runbook.md has an entry for each alarm.

  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasEmail
    Properties: {TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail}

  # It is outside the VPC and has no hooks, so that it works when they are what broke.
  AlarmsFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-alarms
      Description: Tells the chat robots of the alarms that the health check cannot see.
      CodeUri: functions/alarms/
      Handler: alarms.handler
      Role: !GetAtt AlarmsRole.Arn
      LoggingConfig: {LogGroup: !Ref AlarmsLogs}
      Layers: [!Ref ConfigLayer, !Ref CoreLayer]
      MemorySize: 256
      Events:
        Alarm:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.cloudwatch]
              detail-type: [CloudWatch Alarm State Change]
              detail:
                alarmName:
                  - !Sub ${AWS::StackName}-errors
                  - !Sub ${AWS::StackName}-api-errors
                  - !Sub ${AWS::StackName}-throttled
                  - !Sub ${AWS::StackName}-stopped

  AlarmsLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-alarms
      RetentionInDays: !Ref LogRetentionDays

  AlarmsRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      Policies:
        - PolicyName: alarms
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt AlarmsLogs.Arn
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:GetItem, dynamodb:PutItem]
                Resource: !GetAtt StateTable.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource: !Sub ${Bucket.Arn}/state/*
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref Secret

  BehindAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-behind
      AlarmDescription: !Sub >-
        A strategy is behind its own schedule, or a chat robot takes no messages.
        Run `syncline --stack ${AWS::StackName} status`, then `runs S` for the cause.
      Namespace: syncline
      MetricName: Behind
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-failed
      AlarmDescription: !Sub >-
        Jobs have failed, and their documents are not delivered.
        Run `syncline --stack ${AWS::StackName} status`, then `jobs S --state failed` and `retry S`.
      Namespace: syncline
      MetricName: Failed
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  UnknownAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-unknown
      AlarmDescription: !Sub >-
        Nobody knows whether some documents reached their target.
        Run `syncline --stack ${AWS::StackName} status`, then `jobs S --state unknown` and `resolve S ID`.
      Namespace: syncline
      MetricName: Unknown
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  OrphanedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-orphaned
      AlarmDescription: !Sub >-
        Delivered documents have lost their source record.
        Run `syncline --stack ${AWS::StackName} status`, then `jobs S --state orphaned`, and `skip` or `resend`.
      Namespace: syncline
      MetricName: Orphaned
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  BlockedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-blocked
      AlarmDescription: !Sub >-
        Jobs have long waited for a record or a code that has not come.
        Run `syncline --stack ${AWS::StackName} status`, then `jobs S --state blocked`.
      Namespace: syncline
      MetricName: Blocked
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  HeldAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-held
      AlarmDescription: !Sub >-
        A guard has stopped a strategy, for a person to look.
        Run `syncline --stack ${AWS::StackName} status`, which says why and what to run next.
      Namespace: syncline
      MetricName: Held
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  UnprovedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-unproved
      AlarmDescription: !Sub >-
        A window could not be proved complete, so records may be missing.
        Run `syncline --stack ${AWS::StackName} status`, then `probe S`.
      Namespace: syncline
      MetricName: Unproved
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-errors
      AlarmDescription: !Sub >-
        A function raised, timed out or ran out of memory. Run `syncline --stack ${AWS::StackName} status`,
        and the saved query ${AWS::StackName}/errors in Logs Insights.
      Metrics:
        - {Id: errors, Expression: SUM(METRICS())}
        - Id: pull
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref PullFunction}]
        - Id: reconcile
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref ReconcileFunction}]
        - Id: generate
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref GenerateFunction}]
        - Id: deliver
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref DeliverFunction}]
        - Id: ops
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref OpsFunction}]
      # Lambda dates an error at the start of its invocation, so a timeout lands 15 minutes back.
      EvaluationPeriods: 5
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # The gateway's metric also counts the 503 replies, timeouts and throttles of the function.
  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-api-errors
      AlarmDescription: !Sub >-
        The read API has answered with a 5xx status. Run `syncline --stack ${AWS::StackName} check`,
        and the saved query ${AWS::StackName}/errors in Logs Insights.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref ReadApi}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # All functions share the account's quota. Pull starts every minute, so it meets any shortage.
  ThrottledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-throttled
      AlarmDescription: !Sub >-
        Lambda keeps throttling this stack, so runs start late. Raise the account's quota of
        concurrent executions, then run `syncline --stack ${AWS::StackName} status`.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{Name: FunctionName, Value: !Ref PullFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      DatapointsToAlarm: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # If another stage stops, the health check finds its work late and raises the behind alarm.
  StoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: IsScheduled
    Properties:
      AlarmName: !Sub ${AWS::StackName}-stopped
      AlarmDescription: !Sub >-
        The pull function or the health check is no longer invoked. Run `aws events list-rules` to
        see whether its rule is enabled, then `syncline --stack ${AWS::StackName} status`.
      Metrics:
        - {Id: fewest, Expression: "MIN(FILL(METRICS(), 0))"}
        - Id: pull
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 600
            Metric:
              Namespace: AWS/Lambda
              MetricName: Invocations
              Dimensions: [{Name: FunctionName, Value: !Ref PullFunction}]
        - Id: ops
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 600
            Metric:
              Namespace: AWS/Lambda
              MetricName: Invocations
              Dimensions: [{Name: FunctionName, Value: !Ref OpsFunction}]
      EvaluationPeriods: 2
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]

  ErrorsQuery:
    Type: AWS::Logs::QueryDefinition
    Properties:
      Name: !Sub ${AWS::StackName}/errors
      LogGroupNames:
        [!Ref PullLogs, !Ref ReconcileLogs, !Ref GenerateLogs, !Ref DeliverLogs, !Ref OpsLogs, !Ref ApiLogs,
         !Ref AlarmsLogs]
      QueryString: |-
        fields @timestamp, strategy, run, coalesce(summary.message, message, @message) as what
        | filter level = "ERROR" or @message like /Task timed out|Status: (timeout|error)/
        | sort @timestamp desc

  RunsQuery:
    Type: AWS::Logs::QueryDefinition
    Properties:
      Name: !Sub ${AWS::StackName}/runs
      LogGroupNames:
        [!Ref PullLogs, !Ref ReconcileLogs, !Ref GenerateLogs, !Ref DeliverLogs, !Ref OpsLogs]
      QueryString: |-
        fields @timestamp, strategy, stage, run, summary.outcome, summary.seconds, summary.message
        | filter ispresent(summary.outcome)
        | sort @timestamp desc

  ConcernsQuery:
    Type: AWS::Logs::QueryDefinition
    Properties:
      Name: !Sub ${AWS::StackName}/concerns
      LogGroupNames: [!Ref OpsLogs]
      QueryString: |-
        filter ispresent(concern)
        | stats latest(message) as what, latest(@timestamp) as seen by strategy, concern

  RecordQuery:
    Type: AWS::Logs::QueryDefinition
    Properties:
      Name: !Sub ${AWS::StackName}/record
      LogGroupNames:
        [!Ref PullLogs, !Ref ReconcileLogs, !Ref GenerateLogs, !Ref DeliverLogs, !Ref OpsLogs]
      QueryString: |-
        fields @timestamp, strategy, stage, run, record, message
        | filter @message like "SO-1042"
        | sort @timestamp asc

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasDashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "alarm", "width": 24, "height": 3, "properties": {"title": "Alarms", "alarms": [
            "${BehindAlarm.Arn}", "${FailedAlarm.Arn}", "${UnknownAlarm.Arn}",
            "${OrphanedAlarm.Arn}", "${BlockedAlarm.Arn}", "${HeldAlarm.Arn}",
            "${UnprovedAlarm.Arn}", "${ErrorsAlarm.Arn}", "${ApiErrorsAlarm.Arn}",
            "${ThrottledAlarm.Arn}"]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Work done", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["syncline", "RecordsChanged", "Stack", "${AWS::StackName}"],
            ["syncline", "DocumentsDelivered", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Invocations", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/Lambda", "Invocations", "FunctionName", "${PullFunction}"],
            ["AWS/Lambda", "Invocations", "FunctionName", "${ReconcileFunction}"],
            ["AWS/Lambda", "Invocations", "FunctionName", "${GenerateFunction}"],
            ["AWS/Lambda", "Invocations", "FunctionName", "${DeliverFunction}"],
            ["AWS/Lambda", "Invocations", "FunctionName", "${OpsFunction}"],
            ["AWS/Lambda", "Invocations", "FunctionName", "${ApiFunction}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/Lambda", "Errors", "FunctionName", "${PullFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${ReconcileFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${GenerateFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${DeliverFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${OpsFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${ApiFunction}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Longest invocation", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["AWS/Lambda", "Duration", "FunctionName", "${PullFunction}"],
            ["AWS/Lambda", "Duration", "FunctionName", "${ReconcileFunction}"],
            ["AWS/Lambda", "Duration", "FunctionName", "${GenerateFunction}"],
            ["AWS/Lambda", "Duration", "FunctionName", "${DeliverFunction}"],
            ["AWS/Lambda", "Duration", "FunctionName", "${OpsFunction}"],
            ["AWS/Lambda", "Duration", "FunctionName", "${ApiFunction}"]]}},
          {"type": "log", "width": 24, "height": 6, "properties": {
            "title": "What needs a person", "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '${OpsLogs}' | filter ispresent(concern) | stats latest(message) by strategy, concern"}}
        ]}

Outputs:
  PullFunction:
    Value: !Ref PullFunction
  ReconcileFunction:
    Value: !Ref ReconcileFunction
  GenerateFunction:
    Value: !Ref GenerateFunction
  DeliverFunction:
    Value: !Ref DeliverFunction
  OpsFunction:
    Value: !Ref OpsFunction
  ApiUrl:
    Description: The read API. Requests are signed with IAM, for the service execute-api.
    Value: !Sub https://${ReadApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}
  ConsumerPolicy:
    Value: !Ref ConsumerPolicy
  Secret:
    Description: Put the values of secret.X here, as one JSON object.
    Value: !Ref Secret
  AlarmTopic:
    Value: !Ref AlarmTopic
