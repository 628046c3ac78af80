package spec

// The keys that steer one call. They name no cluster and no identity.
var (
	NameKey = Key{Name: "name", Type: Text,
		Check: Short(160, Matches(`\w[-.\w]*`, "letters, digits, dots, dashes and underscores, starting with none of . and -")),
		Help:  "Name for the kubeconfig, whose path then survives rotated secrets. Use one name for one identity"}
	WaitKey = Key{Name: "wait", Type: Duration,
		Help: "How long to wait for the cluster to accept the credential, and for a tunnel's pod; `0` makes no contact (default `2m`)"}
	AfterKey = Key{Name: "after", Type: Anything,
		Help: "A computed value of whatever must exist before the cluster is used. kubemint ignores it, and Terraform waits for it"}
	IncludeKey = Key{Name: "include_credentials", Type: Bool,
		Help: "Add the credential itself to the result, and so to Terraform's state"}
	RequireExecKey = Key{Name: "require_exec", Type: Bool,
		Help: "Fail if a provider's exec block cannot carry the identity, as with impersonation"}
	RefuseKey = Key{Name: "refuse_kube_env", Type: Bool,
		Help: "Fail if a `KUBE_*` or `HELM_KUBE*` variable is set that clients would prefer to the recipe"}
)
