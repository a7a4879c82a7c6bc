# The test systems. Every value is a placeholder: replace those that your strategies use.
# Secrets do not belong here. They go into the stack's secret.

QIQIAO_URL: https://qiqiao-test.example.com/plus/cgi-bin
QIQIAO_CORP_ID: your-test-corp-id
QIQIAO_ACCOUNT: your-test-account
CRM_APP_ID: your-test-app-id
CUSTOMER_FORM_ID: your-test-customer-form-id
ORDER_FORM_ID: your-test-order-form-id
ORDER_LINE_FORM_ID: your-test-order-line-form-id

KINGDEE_URL: https://erp-test.example.com/K3Cloud
KINGDEE_ACCOUNT_ID: your-test-account-id
KINGDEE_USER: your-test-user
KINGDEE_APP_ID: your-test-app-id
KINGDEE_ORG: "100"  # the number of the organisation that sells and ships

WDT_URL: https://wms-test.example.com/openapi2
WDT_SID: your-test-seller-id
WDT_APP_KEY: your-test-app-key

SHOP_URL: https://shop-test.example.com/api

JST_APP_KEY: your-test-app-key
DINGTALK_APP_KEY: your-test-app-key
FEISHU_APP_ID: your-test-app-id
