package spec

// The keys that steer one call. They name no cluster and no identity.
var (
	NameKey = Key{Name: "name", Type: Text, Scope: Query | ClusterModule | Provider | WritingCommand,
		Check: Short(160, Matches(`\w[-.\w]*`, "letters, digits, dots, dashes and underscores, starting with none of . and -")),
		Help:  "Start of the kubeconfig's file name. Its path then survives rotated secrets"}
	WaitKey = Key{Name: "wait", Type: Duration, Default: "2m", Scope: Terraform | Commands,
		Help: "How long to wait for the cluster, for a tunnel's pod, and for an endpoint's transient failures to end; `0` waits for none"}
	AfterKey = Key{Name: "after", Type: Anything, Scope: Terraform,
		Help: "A computed value of whatever must exist before the cluster is used. Terraform waits for it"}
	IncludeKey = Key{Name: "include_credentials", Type: Bool, Scope: Query,
		Help: "Add the credential itself to the result, and so to Terraform's state"}
	RequireExecKey = Key{Name: "require_exec", Type: Bool, Scope: Query | ClusterModule,
		Help: "Fail if a provider's exec block cannot carry the identity, as with impersonation"}
	RefuseKey = Key{Name: "refuse_kube_env", Type: Bool, Scope: Query | ClusterModule | Provider,
		Help: "Fail if a `KUBE_*` or `HELM_KUBE*` variable is set that clients would prefer. Only a query has this off unless it is set"}
)
