now: 1772417646.0766497
secrets:
  KINGDEE_APP_SECRET: kingdee-sandbox-secret
  PARTNER_KEY: partner-sandbox-key
  QIQIAO_SECRET: qiqiao-sandbox-secret
  SHOP_TOKEN: shop-sandbox-token
strategies:
  bills:
    feed:
    - 1-1 100004
    - 1-2 100006
    - 1-3 100008
    records:
      '100004': 391eeb58b690a7921967542e
      '100006': a331da7d28299fc072bd80e9
      '100008': 1400facaf6682ee57b898f3b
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
      '7000000000000000040': be94fdc467bb33482b47e2f4
    tombstones:
    - '7000000000000000005'
  notices:
    jobs:
      XS-1: done 1007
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
      SO-task: done 1009
      SO-unbuilt: failed None
      SO-updated: done 1002
    notes:
      '7000000000000000016':
        resultId: '1001'
      '7000000000000000018':
        resultId: '1002'
      '7000000000000000030':
        resultId: '1009'
    records:
      '7000000000000000016': 0854fec5aaccbf5b4737bf6e
      '7000000000000000018': 8076e63dd935fc4feeab095d
      '7000000000000000022': d880b3a8236a7a3a04f32041
      '7000000000000000024': 75a1759f28e7b2dfad3de846
      '7000000000000000026': 8c9d6ad532f56ca1c5ca9163
      '7000000000000000028': 2796c2dd1503e1dfe988d289
      '7000000000000000030': 1e2f569bea4f6482a5ccca98
      '7000000000000000032': 60f88d1de183862cae4affcb
      '7000000000000000034': 647dfe12fe5410e8868859d3
      '7000000000000000036': 3ebf44d1e3f178c12b7915d8
      '7000000000000000038': 4795fea6a2823a54dcb7105e
    tombstones:
    - '7000000000000000020'
  outbound:
    jobs:
      OUT-done: done 100001
      OUT-sending: sending None
  products:
    feed:
    - 1-1 1013
    - 1-2 1014
    - 2-1 1015
    - 2-2 1016
    records:
      '1013': d206f47e8c0e3dd12ad4b204
      '1014': 4d92ef5fa7bf87bc5cee28f7
      '1015': 6e123019a306327b7a35938c
      '1016': e15813e4b35d7f553a9c9042
  rows:
    feed:
    - 1-1 OUT-done-TEA
    - 1-2 OUT-done-BAG
    - 2-1 OUT-sending-TEA
    - 2-2 OUT-sending-BAG
    records:
      OUT-done-BAG: 62eb75363d2c4857664af473
      OUT-done-TEA: b2fba2d92640279f34801910
      OUT-sending-BAG: 0b5dd36d4a754e3a8717098b
      OUT-sending-TEA: 321d14d520c60b6b249064a9
  write_back:
    jobs:
      SO-blocked: skipped None
      SO-done: done 7000000000000000016
      SO-failed: skipped None
      SO-orphaned: skipped None
      SO-skipped: skipped None
      SO-unbuilt: skipped None
      SO-updated: skipped None
