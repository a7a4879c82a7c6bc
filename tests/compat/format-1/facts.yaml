now: 1772418254.0850496
secrets:
  KINGDEE_APP_SECRET: kingdee-sandbox-secret
  PARTNER_KEY: partner-sandbox-key
  QIQIAO_SECRET: qiqiao-sandbox-secret
  SHOP_TOKEN: shop-sandbox-token
  WDT_APP_SECRET: wangdiantong-sandbox-secret
strategies:
  bills:
    feed:
    - 1-1 100004
    - 1-2 100006
    - 1-3 100008
    records:
      '100004': 6507a415463916826fb0e04f
      '100006': 1538d27ebb71a3dc39144482
      '100008': 37433d99f306e0dae855f679
  contacts:
    jobs:
      拾光: sending None
      晨星: done 6da12f5c417a16bcef688475846d2291
      望江: done None
      木棉: done 7c5781c4e3ff4151a06cc4faa8a5a3c2
      远帆: done 510566c7ef0be8802c08d949afa7d54f
      青禾: done 91a975332705030c823484ecc925a73b
  customers:
    feed:
    - 1-1 7000000000000000005
    - 1-2 7000000000000000004
    - 2-1 7000000000000000003
    - 2-2 7000000000000000002
    - 3-1 7000000000000000001
    - 4-1 7000000000000000005
    - 5-1 7000000000000000040
    records:
      '7000000000000000001': 78bd7c195e37216ed321c7d1
      '7000000000000000002': ea9474c4bdabe2f054c6cd27
      '7000000000000000003': 7c3514c2f24293050740902c
      '7000000000000000004': fa6e24d2a8f35944ec0097e6
      '7000000000000000040': bc4aa7fa3af33ccd2c2c14f3
    tombstones:
    - '7000000000000000005'
  notices:
    jobs:
      XS-1: done 1009
      XS-2: unknown None
      XS-3: skipped None
  orders:
    feed:
    - 1-1 7000000000000000028
    - 1-2 7000000000000000026
    - 1-3 7000000000000000024
    - 1-4 7000000000000000022
    - 1-5 7000000000000000020
    - 1-6 7000000000000000018
    - 1-7 7000000000000000016
    - 2-1 7000000000000000016
    - 3-1 7000000000000000018
    - 4-1 7000000000000000020
    - 5-1 7000000000000000018
    - 5-2 7000000000000000016
    - 6-1 7000000000000000020
    - 7-1 7000000000000000034
    - 7-2 7000000000000000032
    - 7-3 7000000000000000030
    - 8-1 7000000000000000030
    - 9-1 7000000000000000036
    - 10-1 7000000000000000038
    jobs:
      SO-blocked: blocked None
      SO-done: done 1001
      SO-failed: failed None
      SO-in-doubt: retry None
      SO-orphaned: orphaned 1003
      SO-queued: queued None
      SO-refused: retry None
      SO-sending: sending None
      SO-skipped: skipped None
      SO-task: done 1011
      SO-unbuilt: failed None
      SO-updated: done 1002
    notes:
      '7000000000000000016':
        resultId: '1001'
      '7000000000000000018':
        resultId: '1002'
      '7000000000000000030':
        resultId: '1011'
    records:
      '7000000000000000016': 0854fec5aaccbf5b4737bf6e
      '7000000000000000018': 8076e63dd935fc4feeab095d
      '7000000000000000022': d880b3a8236a7a3a04f32041
      '7000000000000000024': 75a1759f28e7b2dfad3de846
      '7000000000000000026': 8c9d6ad532f56ca1c5ca9163
      '7000000000000000028': 2796c2dd1503e1dfe988d289
      '7000000000000000030': 5cb45fd098ab88a39398079b
      '7000000000000000032': 8b546f9af4d4c0127e3820ef
      '7000000000000000034': 75e20edb372a69302d08c5e8
      '7000000000000000036': 0eda5a2f905c61a7e5c5a1f4
      '7000000000000000038': e1b18f6db7f76100a3f0c6ed
    tombstones:
    - '7000000000000000020'
  outbound:
    jobs:
      OUT-done: done 100001
      OUT-sending: sending None
  products:
    feed:
    - 1-1 1015
    - 1-2 1016
    - 2-1 1017
    - 2-2 1018
    records:
      '1015': cd7584b4092214a1e5adca2c
      '1016': 3b11f71e1dac96dc8dbca506
      '1017': e0b6707b25976232b67e0c80
      '1018': 2cacae441409f6d1996a625b
  rows:
    feed:
    - 1-1 OUT-done-TEA
    - 1-2 OUT-done-BAG
    - 2-1 OUT-sending-TEA
    - 2-2 OUT-sending-BAG
    records:
      OUT-done-BAG: 62eb75363d2c4857664af473
      OUT-done-TEA: b2fba2d92640279f34801910
      OUT-sending-BAG: 8c0b459eed70d93bd465424d
      OUT-sending-TEA: 91dbde0ad2c2df9157f30894
  shipments:
    feed:
    - 1-1 501
    - 1-2 502
    - 2-1 504
    - 3-1 502
    jobs:
      CK501: done 1007
      CK502: orphaned 1008
      CK503: blocked None
    records:
      '501': d3afac6d379430b9b3536729
      '504': 56cb89d1d4dec55bc00121d3
    tombstones:
    - '502'
  write_back:
    jobs:
      SO-blocked: skipped None
      SO-done: done 7000000000000000016
      SO-failed: skipped None
      SO-orphaned: skipped None
      SO-skipped: skipped None
      SO-unbuilt: skipped None
      SO-updated: skipped None
