# yaml-language-server: $schema=../../schemas/connections.schema.json
# env.X comes from environments/<name>.yaml, and secret.X from the stack's secret.
# A run needs only the secrets of the connections that it uses.

qiqiao:
  type: qiqiao
  base_url: "{{ env.QIQIAO_URL }}"
  corp_id: "{{ env.QIQIAO_CORP_ID }}"
  account: "{{ env.QIQIAO_ACCOUNT }}"
  secret: "{{ secret.QIQIAO_SECRET }}"
  rate: 5  # requests a second, for all strategies together

erp:
  type: kingdee
  base_url: "{{ env.KINGDEE_URL }}"
  account_id: "{{ env.KINGDEE_ACCOUNT_ID }}"
  user: "{{ env.KINGDEE_USER }}"
  app_id: "{{ env.KINGDEE_APP_ID }}"
  app_secret: "{{ secret.KINGDEE_APP_SECRET }}"

wms:
  type: wangdiantong
  base_url: "{{ env.WDT_URL }}"
  sid: "{{ env.WDT_SID }}"
  app_key: "{{ env.WDT_APP_KEY }}"
  app_secret: "{{ secret.WDT_APP_SECRET }}"
  # Taobao and Tmall orders arrive only through Qimen. See docs/wangdiantong.md.
  # qimen:
  #   app_key: "{{ env.QIMEN_APP_KEY }}"
  #   app_secret: "{{ secret.QIMEN_APP_SECRET }}"
  #   target_app_key: "{{ env.QIMEN_TARGET_APP_KEY }}"

shop:
  type: http
  base_url: "{{ env.SHOP_URL }}"
  headers:
    Authorization: "Bearer {{ secret.SHOP_TOKEN }}"

jst:
  type: jushuitan
  base_url: "{{ env.JST_URL|default('https://openapi.jushuitan.com') }}"
  app_key: "{{ env.JST_APP_KEY|default('your-app-key') }}"
  app_secret: "{{ secret.JST_APP_SECRET }}"

dingtalk:
  type: dingtalk
  base_url: "{{ env.DINGTALK_URL|default('https://api.dingtalk.com') }}"
  app_key: "{{ env.DINGTALK_APP_KEY|default('your-app-key') }}"
  app_secret: "{{ secret.DINGTALK_APP_SECRET }}"

feishu:
  type: feishu
  base_url: "{{ env.FEISHU_URL|default('https://open.feishu.cn/open-apis') }}"
  app_id: "{{ env.FEISHU_APP_ID|default('your-app-id') }}"
  app_secret: "{{ secret.FEISHU_APP_SECRET }}"
