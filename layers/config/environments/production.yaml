# The production systems. Every value is a placeholder: replace those that your strategies use.
# Secrets do not belong here. They go into the stack's secret.

QIQIAO_URL: https://qiqiao.example.com/plus/cgi-bin
QIQIAO_CORP_ID: your-production-corp-id
QIQIAO_ACCOUNT: your-production-account
CRM_APP_ID: your-production-app-id
CUSTOMER_FORM_ID: your-production-customer-form-id
ORDER_FORM_ID: your-production-order-form-id
ORDER_LINE_FORM_ID: your-production-order-line-form-id

KINGDEE_URL: https://erp.example.com/K3Cloud
KINGDEE_ACCOUNT_ID: your-production-account-id
KINGDEE_USER: your-production-user
KINGDEE_APP_ID: your-production-app-id
KINGDEE_ORG: "100"  # the number of the organisation that sells and ships

WDT_URL: https://wms.example.com/openapi2
WDT_SID: your-production-seller-id
WDT_APP_KEY: your-production-app-key

SHOP_URL: https://shop.example.com/api

JST_APP_KEY: your-production-app-key
DINGTALK_APP_KEY: your-production-app-key
FEISHU_APP_ID: your-production-app-id
